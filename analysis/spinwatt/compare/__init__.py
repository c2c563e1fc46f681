"""Sets runs side by side."""

from spinwatt.compare.comparison import compare as compare
