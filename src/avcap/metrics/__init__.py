"""Caption metrics. `catalog` lists them, and `base` defines their interface."""
