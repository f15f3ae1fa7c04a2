"""Small studies for tests, and answers to them that use none of the planner's code."""

import itertools
import random
from dataclasses import dataclass
from functools import cache

import numpy as np
import tomli_w
from scipy.optimize import linprog

from planner.sets import as_table
from planner.study.evidence import Evidence
from planner.study.folder import parse_study
from planner.study.names import Roster

MANIFEST = """
format = 1
name = "Example"

[components.clf]
cost = "42.13s"

[components.dae]
cost = 300

[components.dae-clf]
label = "DAE-red clf"
cost = "15.46s"
requires = ["dae"]

[defenses.none]
needs = ["clf"]

[defenses.hl]
needs = ["dae", "dae-clf"]
"""
MATRIX = """attack,targets,none,hl
clean,,91.06,87.22
cw,none,6.55,86.97
cw,hl,90.84,8.8
cw,none+hl,75.74,77.48
"""


def example(manifest=MANIFEST, matrix=MATRIX, name="accuracy.csv"):
    return parse_study({"study.toml": manifest.encode(), name: matrix.encode() if isinstance(matrix, str) else matrix})


def write_example(folder, manifest=MANIFEST, matrix=MATRIX):
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(manifest)
    (folder / "accuracy.csv").write_text(matrix)
    return folder


def subsets(items):
    return [frozenset(c) for size in range(1, len(items) + 1) for c in itertools.combinations(items, size)]


@dataclass(eq=False)
class Toy:
    costs: dict
    requires: dict
    needs: dict
    clean: dict
    rows: dict

    def study(self):
        manifest = {
            "components": {name: {"cost": cost, "requires": self.requires[name]} for name, cost in self.costs.items()},
            "defenses": {name: {"needs": needs} for name, needs in self.needs.items()},
        }
        lines = [["attack", "targets", *self.needs], ["clean", "", *self.clean.values()]]
        lines += [[attack, "+".join(sorted(targets)), *row.values()] for (attack, targets), row in self.rows.items()]
        return example(tomli_w.dumps(manifest), "\n".join(",".join(map(str, line)) for line in lines))

    def repertoire(self, trained):
        return frozenset(name for name, needs in self.needs.items() if set(needs) <= set(trained))

    def orders(self, have=()):
        rest = [name for name in self.costs if name not in have]
        for size in range(len(rest) + 1):
            for order in itertools.permutations(rest, size):
                if all(set(self.requires[name]) <= {*have, *order[:at]} for at, name in enumerate(order)):
                    yield order

    @cache  # noqa: B019
    def score(self, repertoire, objective, min_clean=0):
        attacks = {attack for attack, _ in self.rows}
        if objective == "average":
            if not all((attack, repertoire) in self.rows for attack in attacks):
                return None
            if np.mean([self.clean[name] for name in repertoire]) < min_clean:
                return None
            return min(np.mean([self.rows[attack, repertoire][name] for name in repertoire]) for attack in attacks)
        covered = [
            s for s in subsets(repertoire) if all((a, part) in self.rows for a in attacks for part in subsets(s))
        ]
        return max((value for s in covered if (value := self._game(s, min_clean)) is not None), default=None)

    @cache  # noqa: B019
    def _game(self, defenses, min_clean):
        names = sorted(defenses)
        rows = [[-row[name] for name in names] + [1] for row in (self.clean, *self.rows.values())]
        floor = [-self.clean[name] for name in names] + [0]
        limits = [0] * len(rows) + [-min_clean]
        result = linprog([0] * len(names) + [-1], [*rows, floor], limits, [[1] * len(names) + [0]], [1])
        return -result.fun if result.success else None

    def makespan(self, chosen, workers):
        """Try every order of starting, with every assignment of workers."""
        best = np.inf if chosen else 0
        for order in (order for order in self.orders() if set(order) == set(chosen) and order):
            for assigned in itertools.product(range(workers), repeat=len(order) - 1):
                free, ends = [0] * workers, {}
                for name, worker in zip(order, (0, *assigned), strict=True):
                    ready = max((ends[required] for required in self.requires[name]), default=0)
                    ends[name] = free[worker] = max(ready, free[worker]) + self.costs[name]
                best = min(best, max(free))
        return best


def toy(seed, components=4, defenses=4, cheapest=0):
    """Few distinct costs and accuracies, so that ties are common. Some rows are left out."""
    draw = random.Random(seed)
    names = [f"c{number}" for number in range(components)]
    hidden = draw.sample(names, len(names))
    requires = {name: [other for other in hidden[: hidden.index(name)] if draw.random() < 0.25] for name in names}
    needs = {f"d{number}": draw.sample(names, draw.randint(1, 2)) for number in range(defenses)}
    rows = {
        (attack, targets): {
            d: draw.randrange(10, 50, 10) if d in targets else draw.randrange(50, 90, 10) for d in needs
        }
        for attack in ("a", "b")
        for targets in subsets(list(needs))
        if draw.random() < 0.93
    }
    costs = {name: draw.randint(cheapest, 7) for name in names}
    return Toy(costs, requires, needs, {name: draw.choice([80, 85, 90, 95]) for name in needs}, rows)


def big_files(components, defenses, rows, seed=0, attacks="ab", largest=4):
    """The files of a random study, whose attacks aim at sets of up to `largest` defenses with all their subsets."""
    draw = np.random.default_rng(seed)
    manifest = {"components": {}, "defenses": {}}
    for number in range(components):
        requires = [f"c{other}" for other in range(number) if draw.random() < 1 / components]
        manifest["components"][f"c{number}"] = {"cost": round(draw.uniform(5, 300), 2), "requires": requires}
    for number in range(defenses):
        manifest["defenses"][f"d{number}"] = {
            "needs": [f"c{n}" for n in draw.choice(components, draw.integers(1, 4), False)]
        }
    sets = dict.fromkeys(frozenset([number]) for number in range(defenses))
    while len(sets) < rows // len(attacks):
        sets |= dict.fromkeys(subsets(draw.choice(defenses, draw.integers(2, largest + 1), False).tolist()))
    clean = draw.uniform(80, 95, defenses)
    lines = [
        ",".join(["attack", "targets", *manifest["defenses"]]),
        ",".join(["clean", "", *map("{:.2f}".format, clean)]),
    ]
    for attack, targets in itertools.product(attacks, list(sets)[: rows // len(attacks)]):
        values = clean - draw.uniform(0, 12, defenses)
        values[list(targets)] *= draw.uniform(0.05, 0.4, len(targets)) ** (1 / len(targets))
        lines.append(",".join([attack, "+".join(f"d{n}" for n in targets), *map("{:.2f}".format, values)]))
    return {"study.toml": tomli_w.dumps(manifest).encode(), "accuracy.csv": "\n".join(lines).encode()}


def big_evidence(images, defenses, seed=0):
    """The files of a study with evidence: per image, an example for each defense and each pair among the first six."""
    draw, files = np.random.default_rng(seed), big_files(defenses, defenses, 2 * defenses, seed)
    names = Roster("defense", {f"d{number}": f"d{number}" for number in range(defenses)})
    sets = [1 << a for a in range(defenses)] + [1 << a | 1 << b for a, b in itertools.combinations(range(6), 2)]
    aimed = np.tile(as_table(sets, defenses), (images, 1))
    scale = np.tile(np.linspace(0.4, 1.2, len(sets)), images) * np.repeat(draw.gamma(3, 0.4, images), len(sets))
    norm = (scale * draw.uniform(0.6, 1.4, len(scale))).astype(np.float32)
    fooled = aimed | (draw.random(aimed.shape, np.float32) < 0.1)
    image, labels = np.repeat(np.arange(images), len(sets)), draw.integers(10, size=images)
    evidence = Evidence(images, image, norm, fooled, dict.fromkeys(sets, 0), labels)
    manifest = b'epsilon = 1.0\nbaseline = "d0"\n' + files["study.toml"]
    return files | {"study.toml": manifest, "evidence.npz": evidence.to_bytes(names)}


def lopsided(heading='norm = "linf"\nepsilon = "8/255"\n'):
    """The files of a study of 90 cats and 10 owls, whose better defense never answers "owl".

    `none` reads all rightly, and falls at 3/255 on 60 cats and 2 owls. `hl` falls with it on 9 cats, at 6/255.
    """
    examples = [(image, 3 / 255, [1, 0]) for image in (*range(60), 90, 91)]
    examples += [(image, 6 / 255, [1, 1]) for image in range(9)] + [(image, 0, [0, 1]) for image in range(90, 100)]
    image, norm, fooled = map(np.array, zip(*examples, strict=True))
    evidence = Evidence(100, image, norm, fooled.astype(bool), {1: 0, 2: 0}, np.repeat([0, 1], [90, 10]))
    manifest = f'{heading}recipe = "paper"\nclasses = ["cat", "owl"]\nbaseline = "none"\n{MANIFEST}'
    return {
        "study.toml": f'{manifest}[attacks.pgd]\nradius = "8/255"'.encode(),
        "accuracy.csv": b"attack,targets,none,hl\nclean,,100,90\npgd,none,40,90\npgd,hl,95,82\npgd,none+hl,60,85",
        "evidence.npz": evidence.to_bytes(Roster("defense", {"none": "none", "hl": "hl"})),
    }


def write_files(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder
