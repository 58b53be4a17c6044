"""Follow people across cameras."""

from reid_pipeline.runtime.environment import restrain_dependencies

restrain_dependencies()
