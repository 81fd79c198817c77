from .decisions.loss import Decisions as Decisions
from .decisions.loss import Loss as Loss
from .errors import FitError as FitError
