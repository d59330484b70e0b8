"""Writes loops in the lifted subset and just outside it, with aliases, and errors part-way."""

import math
import random
import signal
import textwrap

from lifting import as_python, lifted

SETUP = """\
import collections, copy, heapq
from itertools import product
n = {n}
rng = np.random.default_rng({seed})
a = rng.normal(size=n).astype({real})
b = rng.uniform(0.5, 2, n)
whole = rng.normal(size=2 * n + 2)
c = {alias}
k = rng.integers(0, n, n).astype({integer})
m = rng.normal(size=(n, {columns}))
w = {matrix}
z = a + 1j * b
out, grid = np.zeros(n), np.ones((n, {columns}))
xs, table, log = [1, 2.5, *b.tolist()], [[0] * 3 for _ in range(n)], []
p, q, x, y, s, u = 3, -2, 0.5, np.float64(1.5), 0, 1 + 0.5j
flag, maybe, pair, options = True, None, (1, 2.0), {{"rate": 0.25, "count": 0}}
counts = np.zeros(4, k.dtype)
word, codes = "gattaca", {{"a": 0, "c": 1.5, "g": 2, "t": 3}}
class Body:
    gravity, __charge = 9.8, 1
    def __init__(self, mass):
        self.mass, self.place, self.count = mass, np.full(3, mass), 0
    def step(self, dt=0.5):
        self.count += 1
        self.place = self.place + dt * self.gravity / self.mass
        return self.place[1]
    def charged(self, more):
        self.__charge = self.__charge / 2 + more
    @property
    def weight(self):
        return self.mass * self.gravity
body, bodies = Body(2.0), {bodies}
seen, places, people = {{1, 2}}, {{(0, 1): 0.5}}, [{{"age": 1, "kind": "S"}}, {{"age": 2.5}}]
tallies, window = collections.defaultdict(int), collections.deque([1.5], 3)
def helper(v, scale=2):
    if v > 1:
        return v / scale
    return -v if v < -1 else 0
def other(v, scale=3):
    return v * scale - 1
def smooth(v):
    return (np.roll(v, 1) + v) / 2
def bump(v, at):
    v[at] += 1
    return v[at], at
"""
CHOICES = {
    "n": [5, 7, 12, 20, 150],
    "columns": [1, 2, 3, 9],
    "real": ["float", "float", "float", "np.float32"],
    "integer": ["int", "int", "np.int32", "np.uint8", "np.int16"],
    "alias": ["b + 1", "b + 1", "b", "b[::-1]", "whole[1:n + 1]", "whole[:2 * n:2]", "a[:]"],
    "matrix": ["m * 2", "m * 2", "m", "np.asfortranarray(m)", "m[::-1]"],
    "bodies": ["[]", "[Body(1.0), Body(3)]", "[Body(1.0)] * 2"],
}

# Each `$name` is filled from the rules of that name. The first rules of each end at once.
RULES = {
    "int": (["i", "i", "p", "q", "1", "2", "3", "n", "k[i]", "len(a)", "body.count", "pair[0]"], """
        ($int + $int); ($int - $int); ($int * $int); ($int // 3); ($int % 5); ($int % n)
        -$int; abs($int); ($int & $int); ($int | 4); ($int ^ $int); ($int >> 1); ($int << 2)
        ~$int; $int ** 2; int($real); min($int, $int); max($int, $int, 0)
        ($int if $test else $int); math.floor($real); round($real); np.argmax($vector)
        np.sum($mask); np.count_nonzero($mask); k[$at]; int($test); ($test + $test)
        np.random.randint(0, 9); random.randint(1, 6); rng.integers(n); random.randrange(n)
        len($vector[1:i]); sum(j for j in range(i) if j % 2); table[$at][i % 3]; m.shape[1]
        divmod($int, 4)[1]; k.max(); ($int // $int); ($int % $int)
        np.searchsorted(np.cumsum(abs(b)), $real); np.random.poisson(3); len(log)
        codes[word[i % 6]]; len(word); math.factorial(i % 9); xs.index(max(xs))
        int(np.argmin(m))"""),
    "real": (["x", "y", "s", "0.5", "a[i]", "b[i]", "c[i]", "a[i-1]", "m[i, 0]", "i", "xs[i]"], """
        ($real + $real); ($real - $real); ($real * $real); ($real + $int); ($real * $int)
        ($real / 3); ($real / $real); ($int / 7); ($real // 0.3); ($real % 1.5); -$real
        abs($real); $real ** 2; abs($real) ** 0.7; $real ** 3; math.sqrt(abs($real))
        math.exp(-abs($real)); math.sin($real); math.log(1 + abs($real))
        math.atan2($real, $real); math.hypot($real, $real); np.sqrt($real)
        np.exp(-abs($real)); np.cos($real); np.tanh($real); np.abs($real); np.sign($real)
        np.floor($real); min($real, $real); max($real, $int); ($real if $test else $int)
        float($real); ($real or $real); helper($real); helper($real, scale=$int)
        $vector.sum(); np.mean($vector); ($vector + 1).max(); np.min($vector + 1)
        np.dot($vector, $vector); ($vector @ b); np.linalg.norm($vector); np.std($vector)
        np.sum($matrix); $vector[$at]; w[$at, -1]; m[$at][0]; sum(b[:i]); sum(xs); max(xs)
        xs[-1]; body.weight; body.step(); body.mass; options["rate"]; pair[i % 2]
        bump(c, $at)[0]; abs($complex); $complex.real; $complex.imag; np.random.rand()
        np.random.normal($real, 2); np.random.randn(); np.random.uniform(-1, 2)
        random.random(); random.gauss(0, 1); random.uniform(0, $real); rng.random()
        rng.normal(); rng.exponential(2); np.random.exponential(); np.random.choice(b)
        random.choice(xs); np.clip($real, -1, 1); np.float32($real); (lambda v: v * x)($real)
        np.sum($vector[$mask]); np.sum([$real, $real, 1.0]); np.prod(b[:3]); np.var($vector)
        np.maximum($real, 0.5); z[i].real; np.median($vector)
        np.interp($real, np.cumsum(b), a); np.trace(m[:1, :1]); np.angle($complex)
        np.linalg.det(m.T @ w); random.expovariate(2); random.normalvariate(1, 2)
        np.random.lognormal(); rng.choice(b, p=b / b.sum()); np.linalg.norm(z)
        np.linalg.norm($vector, 1); np.cross(b[:3], a[:3])[0]"""),
    "complex": (["u", "z[i]", "1j"], """
        ($complex * $complex); ($complex + $real); ($real * $complex); ($complex - $complex)
        -$complex; complex($real, $real); ($complex / $complex); $complex ** 2
        $complex.conjugate(); np.sum(z * $vector); np.exp(1j * $real); cmath.exp(1j * $real)
        ($complex / 3); (z * z)[i]; np.dot(z, z)"""),
    "test": (["flag", "(i % 2 == 0)", "(a[i] > 0)", "(i > 2)"], """
        ($real < $real); ($int >= $int); ($int == $real); ($test and $test); ($test or $test)
        (not $test); (0 < $real <= 1); np.any($mask); $mask.all(); (maybe is None)
        ($int in (1, 2, 5)); math.isnan($real); any(v > $real for v in b)
        isinstance(s, float); bool($int); np.allclose($vector, b); (u != $complex)
        (word[i % 6] == "a"); (word[i % 6] != word[-1]); (word[i % 6] in "gt")
        ((i, 2) == (1, 2)); ("a" in word)"""),
    "at": (["i", "i", "-1", "i - 1", "0", "k[i]"], "$int % n; n - 1 - i; -i"),
    "vector": (["a", "b", "c", "out", "m[:, 0]", "b[::-1]", "w[:, -1]", "k"], """
        ($vector + $vector); ($vector * $real); ($real - $vector); ($vector * $vector)
        ($vector / b); $vector ** 2; b ** $real; b ** -1; b ** 0.5; np.sqrt(b); np.exp(-b)
        np.sin($vector * 1.0); -$vector; np.abs($vector); np.where($mask, $vector, $real)
        np.maximum($vector, 0.5); smooth($vector); np.roll($vector, $int); $vector.copy()
        $vector[k]; np.cumsum($vector); $matrix.sum(axis=1); np.mean($matrix, axis=1)
        ($matrix + 1).max(1); ($matrix @ m[0]); np.dot(w, m[i]); np.zeros(n)
        np.full(n, $real); np.arange(n); np.linspace(0, 1 + i, n); np.random.rand(n)
        rng.normal(0, 2, n); np.random.randint(0, 5, n); np.array([$real for j in range(n)])
        np.abs(z * $complex); (z + $vector).imag; np.concatenate(($vector[1:], $vector[:1]))
        $vector.astype(np.float32); ($vector % 2); ($vector // 2); np.clip($vector, 0.25, 1)
        np.linalg.norm($matrix, axis=1); ($mask * 2); np.round($vector * 1.0, 2)
        np.random.permutation(n); np.zeros_like($vector); np.append($vector[1:], $real)
        np.flip($vector); np.sort($vector); np.argsort(b); np.repeat($vector, 2)[:n]
        np.append(np.delete($vector, $at), 0); np.append(np.diff($vector), 1)
        np.argmax($matrix, axis=1); np.array($vector.tolist()); $matrix.std(1)"""),
    "mask": (["(a > 0)", "(k % 2 == 0)"], """
        ($vector < $real); ($mask & $mask); ~$mask; np.isfinite($vector)"""),
    "matrix": (["m", "w", "grid"], """
        ($matrix + $matrix); ($matrix * $real); ($matrix - $vector[:, None]); ($matrix * m[i])
        np.tanh($matrix); ($matrix - $matrix.sum(axis=0))
        ($matrix / (1 + abs($matrix).sum(1, keepdims=True))); $matrix[::-1]
        np.outer($vector, m[0]); np.roll($matrix, 1, axis=0); $matrix[k]; $matrix.T.copy().T
        $matrix.copy(); ($matrix @ (m.T @ w)); np.where($matrix > 0, $matrix, 0)
        $matrix.ravel().reshape(n, -1)
        ($matrix @ np.linalg.inv(m.T @ m + np.eye(m.shape[1])))
        np.vstack(($matrix[1:], m[0]))"""),
    "simple": ([], """
        p = $int; q = $int % 7; p += $int; x = $real; y = $real; s += $real; s = $int
        x *= 0.5; u = $complex; t = $real; t = $vector; v = $matrix; flag = $test
        maybe = $real if $test else None; x, y = y, x; pair = ($int, $real); p, x = pair
        a[$at] = $real; b[$at] += abs($real); c[$at] = $real; z[i] = $complex
        k[$at] = $int % n; m[$at, 0] = $real; w[$at][-1] -= $real; out[i] = $real
        a[i], a[-1] = a[-1], a[i]; out[:] = $vector; a += $vector; c[1:] = c[:-1]
        c[:-1] += b[1:]; a[::-1] = $vector; out[:i] = $real; b[i:] *= 1.01; a = $vector * 0.5
        out = $vector + 0.0; a, out = out, a; out[$mask] = $real; out[k] += 1; a[a > 1] *= 0.5
        c[k] = $vector; grid[:] = $matrix; m -= 0.1 * $matrix; w[i] = m[-1]; grid = $matrix
        m[1:-1] = (w[2:] + w[:-2]) / 2; grid[:, 0] = $vector; t = b[i : i + 2]; t = m[i]
        z *= $complex; np.add(out, $vector, out=out); out.fill($real); log.append($real)
        log.append(($int, $real)); log.append($vector); log.append(a.copy())
        log.append([$real, $int]); log += [$real]; xs[$at] = $real; xs.append(xs[-1] + $real)
        table[$at][i % 3] = $real; table[i] = [$int, 0, $real]; body.step($real)
        body.mass = 1 + abs($real); body.place *= 0.5; Body.gravity = $real
        options["count"] += $int; t = [$real for j in range(i)]; np.random.shuffle(k)
        t = np.array([[$real, 1], [0, $int]]); t = z.real[1:]; t = m[:, k[:2] % 1]
        t = np.nonzero($mask)[0]; body.extra = $int; print(i, $real)
        print(f"{$real:.3g} at {i}", $test, sep="|"); print("%d" % $real, end=str(i))
        print(b[:2]); print("x = {}".format(round($real, 2)) + "!", word[i % 6])
        t = list(b[:3]); t = np.argwhere($matrix > 0); t = np.stack([$vector, b], axis=1)
        t = np.linalg.solve(m.T @ m + np.eye(len(m.T)), m[0]); t = word[-1]"""),
    "lists": ([], """
        xs.sort(); xs.append(xs.pop() + 1); xs.append(xs.pop(0)); log.clear(); t = sorted(b)
        t = tuple(2 * v + x for v, j in zip(pair, b[:2] if i else pair)); out.sort()
        pair = tuple(v + $real for v in pair); x, p = max(($real, 1), (x, $int), (0, 0))
        x = next(v for v in xs if v > $real); x = round($real, 2); y = round(i / 8 + 0.005, 2)
        flag = (i, $real) < ($int, 2.5); table[i].clear(); t = log.pop() if log else None
        w[np.diag_indices(1)] = $real; np.fill_diagonal(m, $real); x = body._Body__charge
        t = np.pad($vector, (i % 3, 2), "wrap"); t = np.pad($matrix, 1, mode="edge")
        t = np.flipud($vector); t = np.fliplr($matrix); flag = table[i] == [0, 0, i % 2]
        p = np.random.binomial(i + 1, 0.1); t = np.random.binomial(9, 0.8, 3)
        t = np.pad($matrix, ((1, 0), (2, i)), constant_values=2.5)
        t = np.array([0, 0] if i % 2 else [b, b]); body.charged($real)"""),
    "objects": ([], """
        body = Body($real); bodies.append(Body(1 + abs($real))); t = Body(2).step($real)
        bodies = [Body(j + 1) for j in range(i % 3)]; flag = body in bodies; body.other = Body(x)
        options[i] = $real; options["new"] = $int; x = options.get("rate", 1); t = len(options)
        places[$int % 3, i % 2] = $real; x = places.get((i % 3, 1), $real); flag = (0, i) in places
        t = places.pop((i % 2, 1), None); del places[0, i % 2]; x = sum(places.values())
        t = [key for key in places]; t = {j: $real for j in range(i % 4)}; t = places.copy()
        seen.add($int); seen.discard($int % 3); flag = $real in seen; seen = set(k[:i])
        tallies[$int % 4] += 1; x = tallies[word[i % 6]]; t = list(tallies.items())
        window.append($real); x = window.popleft(); x = sum(window); t = np.array(window)
        people[i % 2]["age"] += $real; people.append({"age": $int, "kind": "I"}); t = people[-1]
        people[0]["kind"] = "R" if $test else "S"; p = sum(v.get("kind") == "S" for v in people)
        t = {"a": $vector, "b": log}; log.append(dict(x=$real)); people[i % 2]["more"] = 1
        xs.insert($int, $real); xs.reverse(); del xs[$at]; xs[1:i] = b[:2]; xs.remove(xs[i])
        heapq.heappush(xs, $real); x = heapq.heappop(xs); table = copy.deepcopy(table)
        xs.sort(key=abs, reverse=flag); x = min(xs, key=lambda v: -v); print(xs, table[0])"""),
    "routines": ([], """
        t = np.where($test, $real, $int); x = np.asarray($real) ** 2; out[i] = np.array($real)
        y = np.where($test, 1.0, y); t = np.tile($vector, 2); t = np.tile($matrix, (2, 1))
        t = np.triu($matrix); t = np.take($vector, k); t = np.insert($vector, $at, $int)
        t = np.repeat($matrix, 2, axis=1); t = np.delete($matrix, $at, 0); t = np.diag($matrix) * 2
        t = np.delete($matrix, 0, axis=1); t = $matrix[:, :1] * m; t = np.squeeze($matrix[:1])
        t = np.concatenate([$vector for j in range(i + 1)]); np.add.at(out, k, $vector)
        np.divide($vector, b, out=out, where=$mask); t = np.nan_to_num($matrix)
        t = np.polyval(b[:3], $vector); t = np.polyval(xs[:3], $real); t = np.sinc($vector)
        t = np.kron($matrix, m[:2]); t = np.convolve($vector, b[: i + 1], "same")
        t = np.correlate($vector, c[: i + 1], "full"); t = np.fft.fft($vector); t = np.fft.ifft(z)
        t = np.fft.fft2($matrix); t = np.fft.irfft(np.fft.rfft($matrix, axis=0), n, 0)
        t = np.fft.fftshift($matrix); t = np.average($vector, weights=$vector); t = np.cov($matrix)
        t = np.corrcoef($vector, b); t = np.cov($matrix.T); t = np.median($matrix, axis=0)
        t = np.percentile($vector, 3.3 * (i % 30)); t = np.quantile($matrix, [0.1, 0.7], axis=1)
        t = np.cumsum($matrix, axis=1); t = np.cumprod($vector); t = np.diff($matrix, 2, 0)
        t = np.gradient($vector, 0.1); t = np.gradient($matrix, axis=0)
        t = np.trapezoid($vector, b)
        t = np.searchsorted(np.sort($vector), $vector); t = np.bincount(k, $vector)
        t = np.histogram($vector, 4); t = np.argsort($matrix, axis=0); t = np.sort($matrix)
        t = np.argsort($vector); t = np.unique($vector); t = np.nansum($matrix, 0)
        t = np.linalg.cholesky(m.T @ m + np.eye(len(m.T))); t, v = np.linalg.eigh(m.T @ $matrix)
        t = np.stack([m, grid]) @ $matrix.T; t = np.meshgrid($vector, b[:2]); t = np.ptp($vector)
        t = np.cross($matrix[:3].T, b[:3]); t = np.inner($vector, $vector); t = np.diag(m) @ m[0]
        x = np.random.gamma(abs($real)); t = rng.beta(b, 2); t = np.random.normal($vector, b)
        t = np.random.choice($vector, 3, False); t = rng.choice(n, 2, False)
        t = random.sample(xs, 2); t = [j for j in range($int % 4)]; t = list(zip($vector, xs))
        t = rng.multinomial(i, b / b.sum()); t = np.random.binomial(k, 0.4); rng.shuffle(w)
        t = random.choices(xs[:n], b); t = np.round($vector, 11); t = np.clip($vector, 0, None)"""),
    "own": ([], """
        out[i] = $pure; out[i] += $pure; grid[i] = m[i] * $pure; grid[i, 0] = $pure; t = $pure
        out[i - 1] = $pure; t = m[i] + $pure; grid[i - 1, -1] = grid[i, 0]; c[i] = $pure
        w[i, :] = $pure; out[k[i]] = $pure; counts[int(abs($pure)) % 4] += 1
        counts[i % 2] -= i; counts[:2] += k[:2]; counts[0] += $pure; t = counts[1]"""),
    "pure": (["a[i]", "b[i - 1]", "i", "x", "m[i, 0]", "out[i]", "c[i]"], """
        ($pure + $pure); ($pure * $pure); max($pure, $pure); np.sum(m[i] * $pure)
        (b[:i] * b[:i]).sum(); helper($pure); np.sqrt(abs($pure)); ($pure / 3); $pure ** 2
        np.exp(-abs($pure))"""),
    "fault": ([], """
        x = 1 / (i - 3); p = 7 // (i - 4); x = 2.0 % (i - 3); a[i + 2] = 1; x = b[-i - 3]
        x = xs[4 * i]; p = p * 1000003 ** 2 + 1; q = 2 ** (17 * i); q = 1 << (16 * i)
        x = math.sqrt(3.5 - i); x = math.log(4 - i); x = math.exp(200.0 * i)
        x = (3.5 - i) ** 0.5; x = 10.0 ** (90 * i); k[0] = 10 ** (5 * i); assert i != 4
        out[: n - i // 3] = b; x = maybe + 1; x = late; p = int(math.inf if i > 3 else 1)
        u = u / (i - 3); x = b[i + 1 :].max(); p, q = b[: 2 + i // 4]
        x = np.zeros(3 - i).sum(); q = 2 ** (3 - i); k += 0.5"""),
    "outside": ([], """
        print(options); log.append(str($int)); options.popitem(); helper = other; log = log[-2:]
        del x; x = 1.0; t = list(seen); raise ValueError(i); a.shape = (n,)
        x = np.einsum("i->", b); late = $real; c = b
        b.flags.writeable = False; xs.pop(); t = f"{x:.2f}"; n = n
        Body.step = lambda self, dt=1: 7; w = w.T.T"""),
}  # fmt: skip
LOOPS = [
    *["for i in range(n):"] * 4,
    "for i in range(n - 1, -1, -1):",
    "for i in range(1, n, 2):",
    "for i in k.copy():",
    "for i, y in enumerate(b):",
    "for i, y in product(range(3), c[:3]):",
    "for i, (y, row) in enumerate(zip(c, m)):",
    "for i, x in zip(range(n), xs):",
    "i = -1\nwhile i < n - 1:\n    i += 1",
    "i = -1\nwhile True:\n    i += 1\n    if i == n:\n        break",
]
INNER = [
    "for j in range(3):",
    "for j in range(i):",
    "for j, y in enumerate(c[:4]):",
    "for j in (1, 2.5):",
    "for j, x in zip(range(i, 0, -2), xs):",
    "for each in bodies:\n    s += each.step() * each.weight",
    "j = 0\nwhile j < 3 and $test:\n    j += 1",
]
NAMES = "a b c k m w z out grid xs table log p q x y s u flag maybe pair body helper n seen places"


def _split(text):
    return [rule.strip() for line in text.splitlines() for rule in line.split(";") if rule.strip()]


class Author(random.Random):
    def filled(self, text, depth):
        head, dollar, tail = text.partition("$")
        if not dollar:
            return text
        name = next(name for name in RULES if tail.startswith(name))
        ends, others = RULES[name]
        rule = self.choice(ends if ends and (depth <= 0 or self.random() < 0.3) else _split(others))
        found = self.filled(rule, depth - bool(ends))
        found = f"({found})" if ends and not found.isidentifier() else found
        return head + found + self.filled(tail[len(name) :], depth)

    def body(self, depth, kind):
        lines = []
        for _ in range(self.randint(1, 2 + depth)):
            dice = self.random()
            if depth and dice < 0.15:
                lines += [
                    self.filled("if $test:" if kind == "simple" else "if a[i] > 0:", 2),
                    self.indented(depth, kind),
                ]
                lines += ["else:", self.indented(depth, kind)] * (self.random() < 0.5)
            elif depth and dice < 0.3:
                lines += [
                    self.filled(self.choice(INNER if kind == "simple" else INNER[:2]), 1),
                    self.indented(depth, kind),
                ]
                lines += ["else:", self.indented(1, kind)] * (self.random() < 0.15)
            elif dice < 0.34:
                lines.append(self.filled(f"if $test and i > 1:\n    {self.choice(self.jumps)}", 1))
            elif dice < 0.38:
                lines.append(self.filled("$fault", 1))
            elif dice < 0.42:
                lines.append(
                    self.filled("if i % 4 == 3:\n    $outside" if dice < 0.415 else "$outside", 1)
                )
            else:
                rare = self.choice(["$lists", *["$objects", "$routines"] * 2])
                rule = rare if dice > 0.72 and kind == "simple" else f"${kind}"
                lines.append(self.filled(rule, self.randint(1, 3)))
        return "\n".join(lines)

    def indented(self, depth, kind):
        return textwrap.indent(self.body(depth - 1, kind), "    ")

    def program(self):
        setup = SETUP.format(
            seed=self.randrange(99), **{name: self.choice(x) for name, x in CHOICES.items()}
        )
        is_function = self.random() < 0.5
        self.jumps = ["break", "continue", "continue", *["return __Names(locals())"] * is_function]
        head, kind = self.choice(LOOPS), "own" if self.random() < 0.2 else "simple"
        loop = f"{head}\n{self.indented(3, kind)}\n"
        loop += "else:\n    q = 99\n" * (self.random() < 0.1)
        if not is_function:
            return setup + loop
        names, shared = NAMES.split(), self.sample(NAMES.split(), 3)
        own = ", ".join([name for name in names if name not in shared])
        body = f"global {', '.join(shared)}\n{loop}return __Names(locals())\n"
        calls = f"first = main({own})\n" + f"second = main({own})\n" * (self.random() < 0.5)
        return f"{setup}def main({own}):\n{textwrap.indent(body, '    ')}{calls}"

    def settings(self):
        """Each way of running, and both sides of each threshold."""
        return {
            "hot": self.choice([0, 1e-12]),
            "batch": self.choice([1e-9, 1e-4, 0.2, 0.2]),
            "shared": self.choice([0, 0, math.inf]),
            "paged_bytes": self.choice([0, 2**20]),
            "room": self.choice([1024, 2**26]),
            "copies": self.random() < 0.25,
            "tail": self.choice([2, 16]),
            "variants": 3,
        }


def check(seed):
    """Returns the outcome of a program that gets past its first turn, and has no vast integers."""
    author = Author(seed)
    while True:
        source = author.program()
        expected = _within_a_second(source)
        if expected is not None:
            return lifted(source, expected, **author.settings())


def _within_a_second(source):
    class Late(BaseException):
        pass

    def interrupt(*_):
        raise Late

    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    try:
        expected = as_python(source)
    except (Late, SyntaxError, ValueError):
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    turn = (expected.state.get("frames", (0, [{}]))[1] or [expected.state])[0].get(
        "i", expected.state.get("i")
    )
    return None if expected.state["(raised)"] and turn in ("0", "-1", None) else expected
