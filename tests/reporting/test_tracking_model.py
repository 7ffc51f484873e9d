import mlflow.pyfunc
import yaml

from fairicl.reporting.tracking_model import write_pyfunc_model


def contents(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = {str(path.relative_to(folder)): yaml.safe_load(path.read_text()) for path in paths}
    for unique in ("model_uuid", "utc_time_created"):
        del files["MLmodel"][unique]
    # MLflow writes `code: null` in one case and leaves the key out in the other.
    files["MLmodel"]["flavors"]["python_function"].pop("code", None)
    return files


def test_the_model_has_the_files_that_mlflow_itself_would_save(tmp_path):
    file = tmp_path / "classifier" / "classifier.json"
    file.parent.mkdir()
    file.write_text('{"format": 3}')
    write_pyfunc_model([file], tmp_path / "ours")
    mlflow.pyfunc.save_model(
        tmp_path / "mlflows",
        loader_module="fairicl.serving",
        data_path=str(file.parent),
        pip_requirements=[f"mlflow=={mlflow.__version__}"],
    )
    assert contents(tmp_path / "ours") == contents(tmp_path / "mlflows")
