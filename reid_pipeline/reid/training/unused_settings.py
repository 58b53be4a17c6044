"""Find the settings of a recipe that its other settings leave without effect."""

from operator import attrgetter

from reid_pipeline.reid.training.config import TrainingConfig

_OF_AGW_LOSSES = [f"loss.{name}" for name in ("label_smoothing", "dropout", "triplet", "centre_weight", "centre_rate")]
_OF_AGW_NETWORK = [
    f"model.{name}"
    for name in (
        *("depth", "last_stride", "ibn", "non_local_width", "stem_relu", "stem_ceil_pool"),
        *("gem_power", "learn_gem_power", "frame_pooling"),
    )
]


def unused_settings(config: TrainingConfig, data_sets: int) -> list[str]:
    """A sentence for each setting that was changed from its default to no purpose."""
    is_agw = config.model.architecture == "agw"
    rules = [
        (bool(config.teacher), "with a teacher", ["loss.kind", *_OF_AGW_LOSSES]),
        (not config.teacher and config.loss.kind != "agw", "with loss.kind: prototypes", _OF_AGW_LOSSES),
        (not is_agw, "with siglip2", _OF_AGW_NETWORK),
        (is_agw, "without siglip2", ["model.patch_dropout"]),
        (not config.augmentation.colour, "without augmentation.colour", ["augmentation.colour_strength"]),
        (config.schedule.decay == "cosine", "with schedule.decay: cosine", ["schedule.step_epochs"]),
        (config.schedule.warmup_epochs >= config.schedule.epochs, "when every epoch is a warm-up", ["schedule.decay"]),
        (data_sets == 1, "with one data set", ["batch.sites"]),
    ]
    defaults = TrainingConfig()
    return [
        f"{name} has no effect {cause}."
        for applies, cause, names in rules
        for name in names
        if applies and attrgetter(name)(config) != attrgetter(name)(defaults)
    ]
