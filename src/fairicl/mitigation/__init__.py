"""Changes how a classifier decides, so that its decisions are fairer."""
