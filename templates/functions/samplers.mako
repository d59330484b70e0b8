## Bodies of samplers that reject trials. `f` is a `FunctionBody`.
##
## The last parameter holds an element's 64 random bits, which start a sequence of its own. A lane
## keeps its first accepted trial, so its neighbours in a vector do not change it. `drawn` is
## negative until then.
<%!
    import math

    TRIALS = 96  # No method accepts fewer than half, and a bad parameter must not loop for ever.
    LEAST_REJECTED_MEAN = 10  # Hörmann's constants hold from here.
%>

## Declares the sequence's number at `position`, strictly between 0 and 1.
<%def name="uniform(name, seed, position)">
<%
    digits = f.limits.nmant
    bits = f.op("philox", f"{seed} + (ulong)({position})", f.constant(0x6A09E667, "u8"), dtype="u8")
    top = f.convert(f"{bits} >> {f.constant(64 - digits, 'u8')}", f.signed)
%>\
const ${T} ${name} = (${f.convert(top)} + 0.5f) * ${f.constant(2.0**-digits)};
</%def>

## The loop, in which the caller has two uniform numbers, `u` and `v`.
<%def name="trials(seed)">
for (int trial = 0; trial < ${TRIALS} && ${f.any("drawn < 0")}; ++trial) {
    ${uniform("u", seed, "2 * trial")}
    ${uniform("v", seed, "2 * trial + 1")}
    ${caller.body()}
}
</%def>

## Declares minus the logarithm of the Poisson probability of `k`, which is `mean + excess`. The
## large terms of log(k!) are cancelled by hand, or a large mean would leave no digits.
<%def name="surprise(name, k, mean, excess)">
${T} ${name};
{
    const ${T} count = ${k} < 1 ? ${f.constant(1)} : ${k};
    ${T} factorial = ${f.constant(1)};
    for (int factor = 2; factor < 16; ++factor)
        factorial *= count >= factor ? (${T})(factor) : ${f.constant(1)};
    const ${T} inverse = 1 / count, square = inverse * inverse;
    const ${T} series = ${f.fma(f.fma(f.fma("square", -1 / 1680, 1 / 1260), "square", -1 / 360), "square", 1 / 12)};
    const ${T} logarithm = ${f.op("log", "count")};
    const ${T} few = ${f.op("log", "factorial")} + ${k} * (1 - logarithm);
    const ${T} many = (logarithm + ${f.constant(math.log(2 * math.pi))}) / 2 + series * inverse;
    const ${T} relative = ${k} < 1 ? ${f.constant(0)} : (${excess}) / ${mean};
    ${name} = (count < 16 ? few : many) + (${k} * ${f.op("log1p", "relative")} - (${excess}));
}
</%def>

## Inverts a distribution of small mean, from `mass` at 0 on. `ratio` leads to the next mass. The
## search ends where rounding has left more of the uniform number than the tail holds.
<%def name="search(seed, mass, ratio)">
if (${f.any(f"mean < {LEAST_REJECTED_MEAN}")}) {
    ${uniform("first", seed, "0")}
    ${T} left = mean < ${LEAST_REJECTED_MEAN} ? first : ${f.constant(-1)};
    ${T} mass = ${mass}, k = ${f.constant(0)};
    for (int step = 0; step < ${TRIALS} && ${f.any("left > mass")}; ++step) {
        const ${T} next = mass * (${ratio});
        left = (left > mass) & (next > ${f.constant(f.limits.eps / 64)}) ? left - mass : ${f.constant(-1)};
        k = left > 0 ? k + 1 : k;
        mass = next;
    }
    drawn = mean < ${LEAST_REJECTED_MEAN} ? k : drawn;
}
</%def>

## Hörmann's transformed rejection: declares a candidate `k`, and the logarithm of a random
## `height` under the hat there.
<%def name="candidate()">
const ${T} centred = u - 0.5f, margin = 0.5f - fabs(centred);
const ${T} k = floor((2 * tails / margin + body) * centred + centre);
const ${T} height = ${f.op("log", "v * hat / (tails / (margin * margin) + body)")};
</%def>

## Marsaglia and Tsang's method, for a shape `a` of at least 1.
<%def name="gamma()">
const ${T} d = a - ${f.constant(1 / 3)}, step = 1 / sqrt(9 * d);
${T} drawn = ${f.constant(-1)};
<%self:trials seed="b">
    const ${T} normal = ${f.op("erfinv", "2 * u - 1")} * ${f.constant(math.sqrt(2))};
    const ${T} t = step * normal;
    const ${T} bound = normal * normal / 2 + d * (3 * (${f.op("log1p", "t")} - t) - t * t * (3 + t));
    const ${T} value = d * (1 + t) * (1 + t) * (1 + t);
    drawn = (drawn < 0) & (t > -1) & (${f.op("log", "v")} < bound) ? value : drawn;
</%self:trials>
return drawn < 0 ? a : drawn;
</%def>

<%def name="poisson()">
const ${T} mean = a;
${T} drawn = ${f.constant(-1)};
${search("b", f.op("exp", "-mean"), "mean / (k + 1)")}
const ${T} body = ${f.fma("sqrt(mean)", 2.53, 0.931)}, centre = mean + ${f.constant(0.43)};
const ${T} tails = ${f.fma("body", 0.02483, -0.059)};
const ${T} hat = ${f.constant(1.1239)} + ${f.constant(1.1328)} / (body - ${f.constant(3.4)});
<%self:trials seed="b">
    ${candidate()}
    ${surprise("own", "k", "mean", "k - mean")}
    drawn = (drawn < 0) & (k >= 0) & (height <= -own) ? k : drawn;
</%self:trials>
return drawn;
</%def>

## Of `a` attempts with a chance `b` of at most a half. Its probabilities are in proportion to the
## product of Poisson's for the successes and for the failures.
<%def name="binomial()">
const ${T} mean = a * b, failures = a - mean, odds = b / (1 - b);
${T} drawn = ${f.constant(-1)};
${search("c", f.op("exp", f"a * {f.op('log1p', '-b')}"), "odds * (a - k) / (k + 1)")}
if (${f.any("drawn < 0")}) {
    const ${T} spread = sqrt(mean * (1 - b)), mode = floor(mean + b), centre = mean + 0.5f;
    const ${T} body = ${f.fma("spread", 2.53, 1.15)};
    const ${T} tails = ${f.fma("body", 0.0248, -0.0873)} + b / 100;
    const ${T} hat = (${f.constant(2.83)} + ${f.constant(5.1)} / body) * spread;
    ${surprise("least", "mode", "mean", "mode - mean")}
    ${surprise("least_of_rest", "(a - mode)", "failures", "mean - mode")}
    <%self:trials seed="c">
        ${candidate()}
        ${surprise("own", "k", "mean", "k - mean")}
        ${surprise("of_rest", "(a - k)", "failures", "mean - k")}
        const ${T} bound = (least - own) + (least_of_rest - of_rest);
        drawn = (drawn < 0) & (k >= 0) & (k <= a) & (height <= bound) ? k : drawn;
    </%self:trials>
}
return drawn;
</%def>

## The size of a von Mises angle of concentration `a`, under Best and Fisher's wrapped Cauchy hat.
## It is written in the tangent of half the angle, which keeps its digits for any concentration.
<%def name="von_mises()">
const ${T} root = ${f.op("hypot", "2 * a", f.constant(1))};
const ${T} peak = (1 + root) / 2, gap = (1 + 1 / (root + 2 * a)) / 2;
const ${T} width = sqrt(gap / (peak + a));
${T} drawn = ${f.constant(-1)};
<%self:trials seed="b">
    const ${T} tangent = width * fabs(${f.op("tan", f"u * {f.constant(math.pi / 2)}")});
    const ${T} level = gap + 2 * a * (tangent * tangent / (1 + tangent * tangent));
    const ${T} angle = 2 * ${f.op("atan", "tangent")};
    drawn = (drawn < 0) & (v <= level * ${f.op("exp", "1 - level")}) ? angle : drawn;
</%self:trials>
return drawn < 0 ? a - a : drawn;
</%def>

## Devroye's method for the exponent `a + 1`, with a hat that ends where int64 does.
<%def name="zipf()">
const ${T} reach = -${f.op("expm1", f"a * {f.constant(-63 * math.log(2))}")};
const ${T} first = -${f.op("expm1", f"a * {f.constant(-math.log(2))}")};
${T} drawn = ${f.constant(-1)};
<%self:trials seed="b">
    const ${T} k = floor(${f.op("exp", f"-{f.op('log1p', '-u * reach')} / a")});
    const ${T} share = -${f.op("expm1", f"-a * {f.op('log1p', '1 / k')}")};
    drawn = (drawn < 0) & (v * k * share <= first) ? k : drawn;
</%self:trials>
return drawn < 0 ? ${f.constant(1)} : drawn;
</%def>
