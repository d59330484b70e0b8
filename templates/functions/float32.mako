## Bodies of branch-free float32 functions for CPUs, where a built-in is a call that spills every
## register. The polynomials are minimax fits on the stated intervals, with coefficients rounded to
## float32 one at a time. `f` is a `Scope` of pyfuse_cl/codegen/functions.py.
<%!
    import math

    # n * LN2_HIGH is exact for every exponent n.
    LN2_HIGH = 0.693145751953125
    LN2_LOW = math.log(2) - LN2_HIGH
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
${f.polynomial("p", "r", [0.0013821026, 0.008368674, 0.041668262, 0.16666521, 0.49999994])}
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
${f.polynomial("p", "m", [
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
${f.polynomial("near", "square", [
    -0.00056312163, 0.004917484, -0.026711227, 0.11280175, -0.37612325, 0.12837912,
])}
near = ${f.fma("near", "size", "size")};
const ${T} past_one = (size > 4.0f ? ${f.constant(4)} : size) - 1.0f;
${f.polynomial("far", "past_one", [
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
${f.polynomial("near", "square", [-0.005715443, 0.020649062, -0.053742997, 0.13331485, -0.33333284])}
near = ${f.fma("near * square", "size", "size")};
const ${T} bounded = size > 20.0f ? ${f.constant(20)} : size;
const ${T} far = 1.0f - 2.0f / (${f.op("exp", "bounded + bounded")} + 1.0f);
return copysign(size < 0.625f ? near : far, a);
</%def>
