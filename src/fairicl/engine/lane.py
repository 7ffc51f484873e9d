from fairicl.engine.model_run import Execution

__all__ = ["Execution"]
