## Bodies of float32 and float64 functions. `f` is a `FunctionBody`.
<%! import math %>

## PoCL's `fmod` never returns for some float64 operands, and Intel's is wrong for subnormals.
## Each step divides by `b` times a power of two that leaves a quotient of `step_bits` bits, so even
## an inexact division finds a multiple from which `fma` gets the exact rest. The loop is counted
## so that it also ends under relaxed math.
<%def name="fmod()">
<%
    digits, least = f.limits.nmant, f.constant(f.limits.smallest_normal)
    step_bits, lift = digits - 4, f.constant(2.0**digits)
    steps = (f.limits.maxexp - f.limits.minexp + digits) // (step_bits - 1) + 2
    fraction = f.constant(2**digits - 1, f.unsigned)
%>
const ${T} divisor = fabs(b);
const ${f.type(f.unsigned)} digits = ${f.view(f"divisor < {least} ? divisor * {lift} : divisor", f.unsigned)} & ${fraction};
${T} rest = (fabs(a) < INFINITY) & (divisor > 0) ? fabs(a) : ${f.constant(math.nan)};
for (int step = 0; step < ${steps} && ${f.any("rest >= divisor")}; step++) {
    const ${T} scale = rest < ${least} ? ${f.constant(2.0**-(digits + step_bits))} : ${f.constant(2.0**-step_bits)};
    const ${T} normal = rest < ${least} ? rest * ${lift} : rest;
    ${T} multiple = ${f.view(f"({f.view('normal', f.unsigned)} & ~{fraction}) | digits")} * scale;
    multiple = multiple > divisor ? multiple : divisor;
    const ${T} next = fma(-rint(rest / multiple), multiple, rest);
    rest = rest >= divisor ? (next < 0 ? next + multiple : next) : rest;
}
return copysign(rest, a);
</%def>

<%def name="remainder()">
const ${T} rest = ${f.op("fmod", "a", "b")};
const ${T} wrapped = (b < 0) != (rest < 0) ? rest + b : rest;
return rest == 0 ? copysign(${f.constant(0)}, b) : wrapped;
</%def>

## `floor(a / b)` is one too many where the division rounds up to an integer.
<%def name="floor_divide()">
const ${T} rest = ${f.op("fmod", "a", "b")};
const ${T} ratio = a / b;
${T} quotient = (a - rest) / b;
quotient = (rest != 0) & ((b < 0) != (rest < 0)) ? quotient - 1 : quotient;
${T} whole = floor(quotient);
whole = quotient - whole > ${f.constant(0.5)} ? whole + 1 : whole;
whole = quotient == 0 ? copysign(${f.constant(0)}, ratio) : whole;
return b == 0 ? ratio : whole;
</%def>

<%def name="sign()">
return a == 0 ? ${f.constant(0)} : a == a ? copysign(${f.constant(1)}, a) : a;
</%def>

<%def name="heaviside()">
return a == 0 ? b : a > 0 ? ${f.constant(1)} : a < 0 ? ${f.constant(0)} : a;
</%def>

<%def name="nextafter()">
const ${f.type(f.unsigned)} bits = ${f.view("a", f.unsigned)};
${T} next = ${f.view("(a < b) == (a > 0) ? bits + 1 : bits - 1")};
next = a == 0 ? copysign(${f.constant(f.limits.smallest_subnormal)}, b) : next;
return a == b ? b : (a != a) | (b != b) ? a + b : next;
</%def>

## Three exact powers of two reach any exponent. The least comes last, and only if the others
## leave a normal number can the result be other than zero, so that only one product rounds.
<%def name="ldexp()">
<%
    I, top, bottom = f.type(f.signed), f.limits.maxexp - 1, f.limits.minexp
    reach = 2 * top + f.limits.nmant + 3
%>
${I} left = ${f.convert(f"clamp(b, {f.constant(-reach, f.last)}, {f.constant(reach, f.last)})", f.signed)};
const ${I} last = clamp(left, ${f.constant(bottom, f.signed)}, ${f.constant(top, f.signed)});
left -= last;
const ${I} middle = left / 2;
const ${I} first = left - middle;
% for name in ("first", "middle", "last"):
a *= ${f.view(f"({name} + {top}) << {f.limits.nmant}")};
% endfor
return a;
</%def>

## Equal operands are set apart because the difference of equal infinities is NaN.
<%def name="logaddexp()">
const ${T} ratio = ${f.op("exp", "-fabs(a - b)")};
const ${T} excess = ${f.op("log1p", "ratio")};
return (a > b ? a : b) + (a == b ? ${f.constant(math.log(2))} : excess);
</%def>

<%def name="logaddexp2()">
const ${T} ratio = ${f.op("exp2", "-fabs(a - b)")};
const ${T} excess = ${f.op("log1p", "ratio")} * ${f.constant(math.log2(math.e))};
return (a > b ? a : b) + (a == b ? ${f.constant(1)} : excess);
</%def>

## Some drivers overflow on the way to 1, and others stop one step short of it.
<%def name="tanh()">
const ${T} near = ${f.builtin("tanh", "a")};
return fabs(a) > ${f.constant(math.log(8 / f.limits.eps) / 2)} ? copysign(${f.constant(1)}, a) : near;
</%def>

## In PoCL's float64 vector `pow`, a lane that underflows can spoil others, and subnormal bases are
## misread. Its scalar one is right.
<%def name="power()">
% if f.library.target.vendor == "pocl" and f.bits == 64:
return ${f.each_lane("pow({a}, {b})")};
% else:
return ${f.builtin("pow", "a", "b")};
% endif
</%def>
