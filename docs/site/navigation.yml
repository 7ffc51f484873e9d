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
      - file: docs/own-classifier
      - file: docs/audit
      - file: docs/swaps
      - file: docs/gate
      - file: docs/compare
      - file: docs/stopping
      - file: docs/explain
      - file: docs/formal
  - caption: Experiments
    entries:
      - file: docs/sweeps
      - file: docs/twins
      - file: docs/mitigation
      - file: docs/search
      - file: docs/cost
      - file: docs/store
      - file: docs/python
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
      - file: docs/reference
      - file: docs/statistics
      - file: docs/glossary
  - caption: The project
    entries:
      - file: docs/results
      - file: docs/benchmarks
      - file: docs/development
      - file: CHANGELOG
