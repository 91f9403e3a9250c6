"""Set curved models against flat ones, and adjust their tests for how many the design has."""

from dataclasses import dataclass
from functools import cache, cached_property

from hyt_core.analysis import Comparison, Difference, compare_curves
from hyt_core.analysis.stats.differences import adjust
from study.curves import Curve, best_of, curve, curves_of

GRAPHS = ("tree", "mammals", "ontology")
DISTANCES = (*(f"{graph}_distance" for graph in GRAPHS), "plane_distance")
LINKS = tuple(f"{graph}_links" for graph in GRAPHS)
TEXTS = ("labels", "novels")
SWEEPS = (*DISTANCES, *LINKS, *TEXTS)
TESTS_OF_THE_DESIGN = 84
SIMPLE = ("simple", "ngrams")  # the arms that learn no vectors


@dataclass(frozen=True)
class Contrast:
    flat: Curve
    curved: Curve

    @cached_property
    def comparison(self) -> Comparison:
        return compare_curves(self.flat.tokens, self.flat.errors, self.curved.errors)

    @property
    def tests(self) -> list[Difference | None]:
        """The tests that count: of the data multiplier, of the error at the largest t, and of the slope."""
        of_the_multiplier = self.comparison.log_data_multiplier if self.comparison.data_multiplier else None
        return [of_the_multiplier, self.comparison.points[-1].rmse, self.comparison.exponent]


@dataclass(frozen=True)
class Contrasts:
    headlines: dict[str, Contrast]  # by sweep: its best curved model against its best flat one
    twins: list[Contrast]  # each curved model against the same one at c = 0
    control: Contrast  # of a twin's saving on labels: curved HyT against the sceptic's model of its size


@cache
def contrasts() -> Contrasts:
    """Make every comparison of the design, as one family for Holm's method."""
    headlines = {}
    twins = []
    for sweep in SWEEPS:
        models = [one for one in curves_of(sweep) if one.arm not in SIMPLE]
        curved = [one for one in models if one.curvature]
        headlines[sweep] = Contrast(best_of([one for one in models if not one.curvature]), best_of(curved))
        twins += [Contrast(curve(sweep, arm=one.arm, width=one.width, curvature=0), one) for one in curved]
    control = Contrast(curve("labels", arm="sceptic"), curve("labels", arm="hyt", curvature=1))

    every = [test for contrast in (*headlines.values(), *twins, control) for test in contrast.tests]
    made = [test for test in every if test and test.p_value is not None]
    not_made = [Difference(estimate=0.0, p_value=1.0) for _ in range(TESTS_OF_THE_DESIGN - len(made))]
    adjust(made + not_made)
    return Contrasts(headlines, twins, control)


def twin(sweep: str, **place: object) -> Contrast:
    """Return a sweep's one pair of twins that has this `arm` or `width`."""
    (found,) = (one for one in contrasts().twins if one.flat.sweep == sweep and one.flat.is_at(place))
    return found


def simple_baseline(sweep: str) -> Curve:
    (found,) = (one for one in curves_of(sweep) if one.arm in SIMPLE)
    return found
