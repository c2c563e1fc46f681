"""Names the cheapest measured loop that meets a latency target."""

from spinwatt.advice.choice import Advice as Advice
from spinwatt.advice.choice import advise as advise
