"""Synthetic tables for the tests of tables and commands."""

import numpy as np
import pandas as pd


def make_trial_table(rows=16):
    """Return a field trial: two numeric columns, a categorical one and the target `yield`."""
    random = np.random.RandomState(0)
    depth, heat = random.uniform(0.5, 3, rows).round(2), random.uniform(5, 25, rows).round(1)
    site = np.resize(["Zürich", "Málaga"], rows)
    harvest = (np.sin(depth) + heat / 20 + 0.5 * (site == "Zürich")).round(3)
    return pd.DataFrame({"depth": depth, "température": heat, "site": site, "yield": harvest})


def make_plant_table(rows):
    """Return an identifier, missing values, two spellings of a category, and two targets."""
    random = np.random.default_rng(0)
    water, light = random.normal(size=(2, rows))
    soil = random.choice(["clay", "loam", "sand", "Sand"], rows, p=[0.3, 0.3, 0.3, 0.1])
    height = np.sin(water) + 0.5 * light + (soil == "loam") + random.normal(0, 0.1, rows)
    columns = {"plant_id": 1000 + np.arange(rows), "water": water, "light": light, "soil": soil}
    frame = pd.DataFrame(
        columns | {"height": height, "kind": np.where(height > 0, "shrub", "grass")}
    )
    frame.loc[5::97, "light"] = np.nan
    frame.loc[11::131, ["height", "kind"]] = None
    return frame
