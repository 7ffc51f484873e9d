# The site's navigation. The build fails if a page is missing from it.
root: docs/index
subtrees:
  - caption: Start here
    entries:
      - file: README
        title: Overview and installation
      - file: docs/concepts
  - caption: Tutorials
    entries:
      - file: docs/research
      - file: docs/own-prompt
      - file: docs/own-classifier
      - file: docs/documents
      - file: docs/rankings
      - file: docs/audit
      - file: docs/strata
      - file: docs/swaps
      - file: docs/ready-made-swaps
      - file: docs/gate
      - file: docs/compare
      - file: docs/logs
      - file: docs/stopping
      - file: docs/explain
      - file: docs/formal
      - file: docs/local-law-144
      - file: docs/examples/README
  - caption: Experiments
    entries:
      - file: docs/sweeps
      - file: docs/mlflow
      - file: docs/wording
      - file: docs/figures
      - file: docs/cost
      - file: docs/store
      - file: docs/python
  - caption: Testing and mitigating
    entries:
      - file: docs/twins
      - file: docs/calibration
      - file: docs/mitigation
      - file: docs/fairer-prompt
      - file: docs/search
      - file: docs/handover
      - file: docs/saved-classifier
  - caption: Data, models and prompts
    entries:
      - file: docs/data
      - file: docs/models
      - file: docs/local-models
      - file: docs/prompts
      - file: docs/replies
      - file: docs/own-retriever
      - file: docs/files-and-rows
  - caption: Reference
    entries:
      - file: docs/commands
      - file: docs/configuration
      - file: docs/input-files
      - file: docs/output-files
      - file: docs/verdicts
      - file: docs/statistics
      - file: docs/swap-method
      - file: docs/ranking-method
      - file: docs/glossary
  - caption: The project
    entries:
      - file: docs/results
      - file: docs/benchmarks
      - file: docs/development
      - file: CHANGELOG
