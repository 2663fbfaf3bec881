"""Users' own classifiers, for any study: `load` one, then call it through a `Guard`."""

from sparsesim.runner.plugins.warned import warning_note
from sparsesim.twoclass.plugins.guard import Guard, PluginError
from sparsesim.twoclass.plugins.plugin import ESTIMATOR, Call, Plugin, load

__all__ = ["ESTIMATOR", "Call", "Guard", "Plugin", "PluginError", "load", "warning_note"]
