## Bodies of inline float32 functions for CPUs, where a built-in is a call that spills every
## register. The polynomials are minimax fits on the stated intervals, with coefficients rounded to
## float32 one at a time. `f` is a `FunctionBody`.
<%namespace name="helpers" file="helpers.mako"/>
<%!
    import math

    # n * LN2_HIGH is exact for every exponent n.
    LN2_HIGH = 0.693145751953125
    LN2_LOW = math.log(2) - LN2_HIGH
    HALF_PI_PARTS = (1.5707964, -4.371139e-08, -1.7151245e-15)
%>

## exp(a) = 2**n * exp(r), with |r| <= log(2) / 2. Adding 1.5 * 2**23 leaves n in the low bits.
## 2**n is applied in two halves, which reach subnormals and infinity. Lanes that end as 0 take no
## part, because underflow is slow on many CPUs.
<%def name="exp()">
const ${T} x = a < -104.0f ? ${f.constant(0)} : a > 89.0f ? ${f.constant(89)} : a;
const ${T} shifted = ${f.fma("x", math.log2(math.e), 1.5 * 2**23)};
const ${f.type("u4")} twice_biased = ${f.view("shifted", "u4")} - (0x4b400000u - 254u);
const ${T} n = ${f.convert(f.view("twice_biased - 254u", "i4"))};
${T} r = ${f.fma("n", -LN2_HIGH, "x")};
r = ${f.fma("n", -LN2_LOW, "r")};
${helpers.polynomial("p", "r", [0.0013821026, 0.008368674, 0.041668262, 0.16666521, 0.49999994])}
p = ${f.fma("p", "r * r", "r")} + 1.0f;
const ${f.type("u4")} first = twice_biased >> 1;
p = p * ${f.view("first << 23")} * ${f.view("(twice_biased - first) << 23")};
return a < -104.0f ? ${f.constant(0)} : p;
</%def>

## log(a) = n * log(2) + log(1 + m), with 1 + m between sqrt(1/2) and sqrt(2).
<%def name="log()">
const ${T} normal = a < FLT_MIN ? a * 0x1p23f : a;
const ${f.type("u4")} offset = ${f.view("normal", "u4")} - 0x3f3504f3u;
const ${T} m = ${f.view("(offset & 0x7fffffu) + 0x3f3504f3u")} - 1.0f;
${T} n = ${f.convert(f.view("offset", "i4") + " >> 23")};
n = a < FLT_MIN ? n - 23.0f : n;
${helpers.polynomial("p", "m", [
    -0.07636396, 0.12762198, -0.13159613, 0.14201581, -0.16623409, 0.20001242, -0.2500082,
    0.3333333, -0.5,
])}
p = ${f.fma("p", "m * m", "n * " + f.constant(LN2_LOW))} + m;
p = ${f.fma("n", LN2_HIGH, "p")};
p = a < INFINITY ? p : a;
return a <= 0.0f ? (a == 0.0f ? ${f.constant(-math.inf)} : ${f.constant(math.nan)}) : p;
</%def>

## Under 1, an odd polynomial. From 1 to 4, the eighth root of erfc is nearly a polynomial.
<%def name="erf()">
const ${T} size = fabs(a);
const ${T} square = a * a;
${helpers.polynomial("near", "square", [
    -0.00056312163, 0.004917484, -0.026711227, 0.11280175, -0.37612325, 0.12837912,
])}
near = ${f.fma("near", "size", "size")};
const ${T} past_one = (size > 4.0f ? ${f.constant(4)} : size) - 1.0f;
${helpers.polynomial("far", "past_one", [
    0.00014468515, -0.0015477845, 0.0027885244, 0.01865537, -0.040449485, -0.26177913, 0.7935802,
])}
far *= far;
far *= far;
far = ${f.fma("-far", "far", 1)};
return copysign(size < 1.0f ? near : far, a);
</%def>

## Under 0.625, an odd polynomial. Beyond it, 1 - 2 / (exp(2a) + 1) cancels little.
<%def name="tanh()">
const ${T} size = fabs(a);
const ${T} square = a * a;
${helpers.polynomial("near", "square", [-0.005715443, 0.020649062, -0.053742997, 0.13331485, -0.33333284])}
near = ${f.fma("near * square", "size", "size")};
const ${T} bounded = size > 20.0f ? ${f.constant(20)} : size;
const ${T} far = 1.0f - 2.0f / (${f.op("exp", "bounded + bounded")} + 1.0f);
return copysign(size < 0.625f ? near : far, a);
</%def>

## Declares the `quadrant` of `a`, and the `sine` and `cosine` of the rest, which is within pi / 4.
## The reduction needs a true `fma`, even where that is slow.
<%def name="quadrant_and_rest()">\
const ${T} size = fabs(a);
const ${T} n = rint((size < 0x1p16f ? a : ${f.constant(0)}) * ${f.constant(2 / math.pi)});
const ${f.type("i4")} quadrant = ${f.convert("n", "i4")};
${T} r = a;
% for part in HALF_PI_PARTS:
r = fma(n, ${f.constant(-part)}, r);
% endfor
const ${T} square = r * r;
${helpers.polynomial("sine", "square", [-0.00019516831, 0.008332183, -0.16666655])}
sine = a == 0.0f ? a : ${f.fma("sine * square", "r", "r")};
${helpers.polynomial("cosine", "square", [2.4430661e-05, -0.0013887301, 0.041666646, -0.5, 1])}\
</%def>

## Large lanes go to the built-in. PoCL's picks one reduction for all lanes, by whether any is 2**23
## or more, and that one is wrong for small lanes: so only lanes of one class go in together.
<%def name="return_unless_large(name)">\
% for member, filler in (("(size >= 0x1p16f) & (size < 0x1p23f)", 2**16), ("size >= 0x1p23f", 2**23)):
if (${f.any(member)}) {
    const ${T} large = ${member} ? a : ${f.constant(filler)};
    value = ${member} ? ${f.builtin(name, "large")} : value;
}
% endfor
return value;\
</%def>

<%def name="sin()">
${quadrant_and_rest()}
${T} value = (quadrant & 1) != 0 ? cosine : sine;
value = (quadrant & 2) != 0 ? -value : value;
${return_unless_large("sin")}
</%def>

<%def name="cos()">
${quadrant_and_rest()}
${T} value = (quadrant & 1) != 0 ? -sine : cosine;
value = (quadrant & 2) != 0 ? -value : value;
${return_unless_large("cos")}
</%def>

<%def name="tan()">
${quadrant_and_rest()}
${T} value = ((quadrant & 1) != 0 ? -cosine : sine) / ((quadrant & 1) != 0 ? sine : cosine);
${return_unless_large("tan")}
</%def>
