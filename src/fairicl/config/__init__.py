"""From overrides to checked, typed settings. OmegaConf objects go no further than this package."""
