from . import pl as pl
from . import simulation as simulation
from .errors import InputError as InputError
from .tools.association import association_test as association_test
from .tools.association import depth_score as depth_score
from .tools.association import trends as trends
from .tools.conditions import condition_test as condition_test
from .tools.double_dipping import cross_fit_test as cross_fit_test
from .tools.double_dipping import synthetic_null_test as synthetic_null_test
from .tools.lineages import lineage_test as lineage_test
from .tools.modules import modules as modules
from .tools.pair import tau_star as tau_star
from .tools.pair import tau_star_test as tau_star_test
from .tools.smoothing import knn_smooth as knn_smooth

__version__: str
