"""
Faults from an alarm log
========================

Read a log as it was exported, forecast what comes next, and test whether stops can be foreseen.
"""

# %%
# The data is EDP's log of five turbines if it is in ``WINDML_DATA/alarms/edp``, and a generated
# log otherwise. EDP's log marks no stops, so a pattern names them. It is from EDP Open Data
# (CC BY-SA 4.0).

import matplotlib.pyplot as plt

from windml import datasets, faults
from windml.reporting import plots

path = datasets.data_home() / "alarms/edp/wind-farm-1-logs-testing.csv"
if path.exists():
    log, stops = faults.read_log(path), "^(Stop|Pause|Emergency) #"
else:
    log, stops = faults.simulate_log(), None
print("The data is", "real." if path.exists() else "simulated.")
plt.figure(faults.plot_turbine_shares(log))

# %%
# Train on the first nine tenths and predict the rest, beside two simple baselines.

result = faults.evaluate(faults.FaultForecaster(stops=stops, random_state=0), log)
print(result.scores[["method", "macro_f1", "actionable_f1", "accuracy"]].round(3))
plt.figure(plots.plot_class_report(result.by_code))

# %%
# The next event often leaves only minutes to react. The risk of a stop looks further ahead,
# and its backtest says whether to believe it.

print(result.model.forecast(log, top=1)[["turbine", "code", "probability"]])
print(result.model.risk(log, ["6h"]))
print(*faults.backtest_risk(log, ["6h"], stops=stops).verdicts)

# %%
# Where to send the crew, and what the stops have cost.

print(faults.fleet_status(log, stops=stops)[["turbine", "state", "action"]])
print(faults.reliability(log, stops=stops)[["turbine", "availability", "mtbf_hours"]].round(3))

# %%
# Alarms come too late for a bearing. In this simulated SCADA data, one gearbox warms slowly.

scada = faults.simulate_scada()
monitor = faults.HealthMonitor(steps=200, random_state=0).fit(scada[scada.time < "2024-03-01"])
health = monitor.assess(scada)
print(health.alerts[["turbine", "signal", "start", "excess", "kind"]])
plt.figure(faults.plot_alert(health))
plt.show()
