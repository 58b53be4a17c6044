"""Follow people across cameras."""
