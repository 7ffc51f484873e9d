"""An explanation splits a gap in positive rates among the columns. It gives no verdict."""
