## Bodies of float32 and float64 functions that give a result exactly wherever people count on it.
## Some mend `f.rough`, which is only as close as OpenCL asks. The rest work in pairs, a float and a
## far smaller `_low` that is to be added to it, and round once at the end. `f` is a `FunctionBody`.
<%namespace name="helpers" file="helpers.mako"/>
<%!
    import math
    from decimal import Context
    from fractions import Fraction

    LN2, LN10 = (Fraction(Context(prec=50).ln(base)) for base in (2, 10))
    PI = Fraction(math.pi) + Fraction(1.2246467991473532e-16)

    # From here on, by the bits of the float, erf rounds to 1, and erfc of the negative to 2.
    ERF_IS_ONE = {32: 3.9192059, 64: 5.921587195794507}
    ERFC_IS_TWO = {32: 3.8325069, 64: 5.863584748755168}

    def pair(f, number):
        high = float(f.dtype.type(float(number)))
        return f.constant(high), f.constant(float(number - Fraction(high)))

    def named(name):
        return name, f"{name}_low"
%>

## a * b - c, for a `c` near the product, where there is no fast `fma`. Halves multiply exactly.
<%def name="excess()">
% for name in "ab":
const ${T} ${name}_high = ${f.view(f"{f.view(name, f.signed)} & {f.constant(-(2 ** (f.limits.nmant // 2 + 1)), f.signed)}")};
const ${T} ${name}_low = ${name} - ${name}_high;
% endfor
return a_high * b_high - c + a_high * b_low + a_low * b_high + a_low * b_low;
</%def>

## Each of these declares a pair. An operand that is a plain float has None as its low part.
<%def name="product(name, x, y)">\
<%
    low = f.excess(x[0], y[0], name)
    for one, other in ((x[0], y[1]), (x[1], y[0])):
        low = f.fma(one, other, low) if one and other else low
%>\
${T} ${name} = ${x[0]} * ${y[0]}, ${name}_low = ${low};\
</%def>

<%def name="total(name, larger, smaller)">\
<% lows = "".join(f" + {low}" for low in (larger[1], smaller[1]) if low) %>\
${T} ${name} = ${larger[0]} + ${smaller[0]}, ${name}_low = ${larger[0]} - ${name} + ${smaller[0]}${lows};\
</%def>

## A series in the pair `x`, from the lowest power up. Only its first terms need pairs.
<%def name="series(name, x, terms, paired)">\
const ${T} ${name}_at = ${x} + ${x}_low;
${helpers.polynomial(f"{name}_tail", f"{name}_at", [float(term) for term in terms[:paired - 1:-1]])}\
const ${T} ${name}_rest = ${name}_tail * ${name}_at;
<% rest = f"{name}_rest", None %>\
% for power in range(paired - 1, 0, -1):
${total(f"{name}_sum{power}", pair(f, terms[power]), rest)}
${product(f"{name}_from{power}", named(f"{name}_sum{power}"), named(x))}
<% rest = named(f"{name}_from{power}") %>\
% endfor
${total(name, pair(f, terms[0]), rest)}\
</%def>

## Declares `binary`, the logarithm to base 2 of a positive and finite `size`. That is 2**n * (1 + m),
## with 1 + m between sqrt(1/2) and sqrt(2), and log(1 + m) = 2 * atanh(m / (2 + m)).
<%def name="binary_logarithm()">\
<%
    digits, least = f.limits.nmant, f.constant(f.limits.smallest_normal)
    start = f.constant(f.dtype.type(math.sqrt(0.5)).view(f.signed), f.signed)
    terms = [2 / LN2 / (2 * k + 1) for k in range(12 if f.bits == 64 else 6)]
%>\
const ${f.type(f.signed)} offset = ${f.view(f"size < {least} ? size * {f.constant(2.0**digits)} : size", f.signed)} - ${start};
const ${T} m = ${f.view(f"(offset & {f.constant(2**digits - 1, f.signed)}) + {start}")} - 1;
${T} n = ${f.convert(f.convert(f"offset >> {digits}", "i4"))};
n = size < ${least} ? n - ${digits} : n;
${total("below", (f.constant(2), None), ("m", None))}
const ${T} inverse = 1 / below, s = m * inverse;
const ${T} s_low = (${f.fma("s", "below_low", f.excess("s", "below", "m"))}) * -inverse;
${product("square", ("s", None), ("s", None))}
square_low = ${f.fma("s + s", "s_low", "square_low")};
${series("ratio", "square", terms, 2)}
${product("part", named("ratio"), named("s"))}
${total("binary", ("n", None), named("part"))}\
</%def>

<%def name="exact_log10()">
const ${T} size = fabs(a);
${binary_logarithm()}
${product("value", named("binary"), pair(f, LN2 / LN10))}
value = a < INFINITY ? value + value_low : a;
return a <= 0 ? (a == 0 ? ${f.constant(-math.inf)} : ${f.constant(math.nan)}) : value;
</%def>

## Declares two factors of 2**whole, whose product may be 0 or infinite.
<%def name="halves_of_a_power()">\
const ${f.type(f.signed)} exponent = ${f.convert(f.convert("whole", "i4"), f.signed)};
% for name, half in (("first", "(exponent >> 1)"), ("second", "exponent - (exponent >> 1)")):
const ${T} ${name}_half = ${f.view(f"({half} + {f.limits.maxexp - 1}) << {f.limits.nmant}")};
% endfor
</%def>

<%def name="exact_pow()">
<%
    reach, zero = f.constant(f.limits.maxexp + f.limits.nmant + 3), f.constant(0)
    terms = [LN2**k / math.factorial(k) for k in range(15 if f.bits == 64 else 9)]
%>
const ${T} size = fabs(a);
${binary_logarithm()}
binary = size == 0 ? ${f.constant(-math.inf)} : size < INFINITY ? binary : size;
${product("power", named("binary"), ("b", None))}
power_low = fabs(power) < ${reach} ? power_low : ${zero};
const ${T} bounded = fabs(power) < ${reach} ? power : copysign(${reach}, power);
const ${T} whole = rint(bounded), fraction = bounded - whole;
${total("rest", ("fraction", None), ("power_low", None))}
${series("value", "rest", terms, 3)}
${halves_of_a_power()}
value = (value + value_low) * first_half * second_half;
value = (b == 0) | (size == 1) ? ${f.constant(1)} : power == power ? value : power;
const ${T} of_whole = rint(b * 0.5f) * 2 == b ? value : copysign(value, a);
return rint(b) == b ? of_whole : (a < 0) & (size < INFINITY) ? ${f.constant(math.nan)} : value;
</%def>

## One Newton step on the root, in units of a power of two that keep the squares in range.
<%def name="exact_hypot()">
<%
    digits, top = f.limits.nmant, f.limits.maxexp - 1
    field = lambda exponent: f.constant((exponent + top) << digits, f.signed)
%>
const ${T} large = fabs(a) < fabs(b) ? fabs(b) : fabs(a), small = fabs(a) < fabs(b) ? a : b;
const ${f.type(f.signed)} unit = clamp(${f.view("large", f.signed)} & ${field(top + 1)}, ${field(1 - top)}, ${field(top - 1)});
const ${T} scale = ${f.view(f"{field(top)} - unit")}, x = large * scale, y = small * scale;
${product("first", ("x", None), ("x", None))}
${product("second", ("y", None), ("y", None))}
${total("sum", named("first"), named("second"))}
const ${T} root = sqrt(sum), step = (sum_low - ${f.excess("root", "root", "sum")}) / (root + root);
const ${T} value = (root == 0 ? root : root + step) * ${f.view("unit")};
return (fabs(a) == INFINITY) | (fabs(b) == INFINITY) ? ${f.constant(math.inf)} : value;
</%def>

## An exact root ends in zero bits, so it is the rough one with its last three rounded off. A small
## operand is lifted, since a subnormal power would hide a difference.
<%def name="exact_root(name, degree)">
const ${T} value = ${f.rough(name)};
const ${T} rounded = ${f.view(f"({f.view('value', f.unsigned)} + 4) & ~{f.constant(7, f.unsigned)}")};
const ${T} lift = fabs(a) < 1 ? ${f.constant(2**24)} : ${f.constant(1)}, lifted = rounded * lift;
return ${" * ".join(["lifted"] * degree)} == a${" * lift" * degree} ? rounded : value;
</%def>

<%def name="exact_sqrt()">${exact_root("sqrt", 2)}</%def>
<%def name="exact_cbrt()">${exact_root("cbrt", 3)}</%def>

<%def name="exact_exp2()">
${T} value = ${f.rough("exp2")};
if (${f.any("rint(a) == a")}) {
    const ${T} whole = fabs(a) < ${f.limits.maxexp + f.limits.nmant} ? rint(a) : ${f.constant(0)};
    ${halves_of_a_power()}
    value = whole == a ? first_half * second_half : value;
}
return value;
</%def>

## Whether `a` is a power of two, or one of the numbers whose logarithm is not finite.
<%def name="has_one_bit()">\
<% digits = f.limits.nmant %>\
(${f.view(f"a < 1 ? a * {f.constant(2.0**digits)} : a", f.unsigned)} & ${f.constant(2**digits - 1, f.unsigned)}) == 0\
</%def>

<%def name="exact_log2()">
const ${T} value = ${f.rough("log2")};
return ${has_one_bit()} ? rint(value) : value;
</%def>

<%def name="exact_log()">
${T} value = ${f.rough("log")};
if (${f.any(capture(has_one_bit))}) {
    const ${T} n = rint(value * ${f.constant(float(1 / LN2))});
    ${product("multiple", ("n", None), pair(f, LN2))}
    value = (${has_one_bit()}) & (fabs(n) < INFINITY) ? multiple + multiple_low : value;
}
return value;
</%def>

## The circular functions reach 1 or -1 at multiples of `period`. Near one, two terms of a series in
## the distance `r` from it are correctly rounded.
<%def name="near_one(name, period, series)">
<% high, low = pair(f, period) %>
<% near = f"(fabs(fabs(value) - 1) < {f.constant(8 * f.limits.eps)})" %>
${T} value = ${f.rough(name)};
if (${f.any(near)}) {
    const ${T} n = rint(a * ${f.constant(float(1 / period))}), one = copysign(${f.constant(1)}, value);
    const ${T} r = -(${f.fma("n", low, f.excess("n", high, "a"))});
    value = ${near} & (fabs(a) < ${f.constant(2.0 ** (f.limits.nmant - 3))}) ? ${series} : value;
}
return value;
</%def>

<%def name="exact_sin()">${near_one("sin", PI / 2, "one - one * r * r * 0.5f")}</%def>
<%def name="exact_cos()">${near_one("cos", PI / 2, "one - one * r * r * 0.5f")}</%def>
<%def name="exact_tan()">${near_one("tan", PI / 4, "one + 2 * r")}</%def>

## Sets `value` to whole angles, given in degrees, where their conditions hold.
<%def name="angles(name, signed_as, degrees)">
${T} value = ${f.rough(name)};
% for condition, angle in degrees.items():
<% radians = f.constant(float(PI * angle / 180)) %>\
value = ${condition} ? ${f"copysign({radians}, {signed_as})" if signed_as else radians} : value;
% endfor
return value;
</%def>

<%def name="exact_asin()">${angles("asin", "a", {"fabs(a) == 0.5f": 30, "fabs(a) == 1": 90})}</%def>
<%def name="exact_acos()">${angles("acos", None, {"a == 0.5f": 60, "a == 0": 90, "a == -0.5f": 120, "a == -1": 180})}</%def>
<%def name="exact_atan()">${angles("atan", "a", {"fabs(a) == 1": 45, "fabs(a) == INFINITY": 90})}</%def>
<%def name="exact_atan2()">${angles("atan2", "a", {
    "(fabs(a) == b) & (b > 0)": 45,
    "(fabs(a) > 0) & (b == 0)": 90,
    "(fabs(a) == -b) & (b < 0)": 135,
    "(a == 0) & (b < 0)": 180,
})}</%def>

## A driver may stop one step short of a limit.
<%def name="saturated(name, condition, limit)">
const ${T} value = ${f.rough(name)};
return ${condition} ? ${limit} : value;
</%def>

<%def name="exact_erf()">${saturated("erf", f"fabs(a) >= {f.constant(ERF_IS_ONE[f.bits])}", f"copysign({f.constant(1)}, a)")}</%def>
<%def name="exact_erfc()">${saturated("erfc", f"a <= {f.constant(-ERFC_IS_TWO[f.bits])}", f.constant(2))}</%def>
<%def name="exact_expm1()">${saturated("expm1", f"a < {f.constant(math.log(f.limits.eps / 4))}", f.constant(-1))}</%def>
