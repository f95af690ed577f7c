"""
Blades from tower radar
=======================

Train at low rotor speeds, and recognise the blades at speeds that training never saw.
"""

# %%
# All passes here are simulated, so the scores say nothing about a real turbine.

import matplotlib.pyplot as plt

from windml import tower_radar

slow, known = tower_radar.simulate_passes(180, rotation_speed=(7, 9))
fast, unseen = tower_radar.simulate_passes(
    60, rotation_speed=(12.5, 13.5), missed=0.05, random_state=1
)
model = tower_radar.BladeRecognizer(random_state=0).fit(slow, known.label)

# %%
# Blades pass in a fixed cycle, so the times of the passes help.

result = model.recognize(fast, unseen.time)
print("Right from single passes:", (result.alone == unseen.label).mean())
print("Right from the sequence:", (result.blade == unseen.label).mean())

# %%
# Green speaks for a blade, and red against it.

plt.figure(tower_radar.plot_explanation(model, fast[0]))
plt.show()
