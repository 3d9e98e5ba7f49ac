"""Reader studies of two modalities, against a plain jackknife in R."""

import os

import numpy as np
import pandas as pd
from harness import Case, python, r

import dxeval

#: Readers, patients and the target.
SIZES = {"small": (5, 114, 10), "typical": (10, 300, 100), "large": (20, 1000, 100)}


def readings(readers, patients):
    rng = np.random.default_rng(patients)
    modality, reader, case = np.indices((2, readers, patients)).reshape(3, -1)
    disease = 1 * (case < 0.4 * patients)
    latent = rng.normal(size=(2, patients))[modality, case] + rng.normal(size=len(case)) + 2 * disease
    return pd.DataFrame(
        {"modality": modality + 1, "reader": reader + 1, "case": case + 1, "disease": disease}
    ).assign(rating=np.digitize(latent, [0, 1, 2, 3]) + 1)


def cases(folder, size):
    readers, patients, target = SIZES[size]
    studies = {f"{readers} readers, {patients:,} patients": readings(readers, patients)}
    # Its licence keeps Van Dyke's study out of the repository.
    if size == "small" and (path := os.environ.get("VAN_DYKE")):
        studies["Van Dyke's study"] = pd.read_csv(path)
    for name, data in studies.items():
        data.to_csv(folder / "readings.csv", index=False)

        def ours(data=data):
            rows = dxeval.estimate(design="reader_study", data=data).estimates
            return [rows[column].iloc[2] for column in ("estimate", "se", "p_value")]

        yield Case(
            name=name,
            ours=python(ours),
            peer=r("readers.R", folder / "readings.csv"),
            peer_name="an R jackknife",
            target=target,
        )
