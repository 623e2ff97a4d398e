"""The constants of `linalg.solve`, which fix the bits of its results. See docs/reference/linalg.md."""

PANEL_COLUMNS = 32  # the most columns that the LU factorisation takes by elimination

# The matrix and each right-hand side are scaled to these binary exponents. That leaves room above for an
# ill-conditioned solution, and far more below for small elements and small coefficients.
MATRIX_EXPONENT = 300
RIGHT_SIDE_EXPONENT = 700
EXPONENT_OF_ZERO = -10_000  # below any difference between two exponents
WIDEST_RIGHT_SIDE = 1000  # Elements that lie more bits than this below the largest are solved for separately.
LEAST_ERROR = 2.0**-850  # Refinement of a scaled solution ends here, before its corrections underflow.

LEVELS = (3, 6, 12, 24, 48)  # the doubles in a residual, at each attempt
# A correction keeps this many bits, counted from the top of its largest element. It keeps the second number if the
# normwise estimate is past SINGULAR_CONDITION. With more, the two doubles of x could lose bits that later matter.
CORRECTION_BITS, GRADED_CORRECTION_BITS = 40, 96
TOLERANCE = 2.0**-55  # the relative error at which a coefficient is confirmed
SUSPECT_CONDITION = 2.0**26  # Above this estimate, refinement must first succeed for the probe.
SINGULAR_CONDITION = 2.0**50  # A matrix is refused if its normwise and componentwise estimates both exceed this.
