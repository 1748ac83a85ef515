from .diagnostics import depth as depth
from .diagnostics import qq as qq
from .heatmaps import heatmap as heatmap
from .panels import genes as genes
from .panels import samples as samples
