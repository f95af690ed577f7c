"""
Icing at a new park
===================

Put ice onto a park's clean blades, train on that, and turn its frames into icing events.
"""

# %%
# The park is generated. The ice is real frost if ``WINDML_DATA/icing/frost`` holds it.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

from windml import datasets, icing

park = icing.simulate_park(20)
frost = datasets.data_home() / "icing/frost"
ice = sorted(frost.iterdir())[1:2] if frost.exists() else icing.simulate_park(1, random_state=1).ice
iced = icing.IceSynthesizer(random_state=0).fit(ice).transform(park.blades[:5], park.masks[:5])
plt.figure(figsize=(9, 3), layout="constrained")
plt.imshow(np.vstack([np.hstack(park.blades[:5]), np.hstack(iced)]))
plt.axis("off")

# %%
# ``adapt`` does the same, adds weather, and tunes the shipped model. Few images keep this quick.

model = icing.adapt(blades=park.blades, ice=ice, n_synthetic=20, random_state=0)
print(pd.DataFrame(model.scores_["held_out"]))

# %%
# The model marks the pixels of ice that another generator made.

pairs = zip(model.judge(park.ice[:4]), park.ice, strict=False)
outlined = [found.outline(Image.fromarray(frame).resize((384, 288))) for found, frame in pairs]
plt.figure(figsize=(9, 2), layout="constrained")
plt.imshow(np.hstack(outlined))
plt.axis("off")

# %%
# A day with ice, a night in the middle of it, and a thaw.

_, clean, frozen = np.split(park.test, 3)
frames = np.concatenate([clean[:10], frozen[:10], frozen[:10] // 60, frozen[10:], clean[10:]])
times = pd.date_range("2024-01-10 06:00", periods=len(frames), freq="45min")
result = icing.monitor(model, frames, times=times)
print(result.events)
plt.figure(icing.plot_timeline(result))
plt.show()
