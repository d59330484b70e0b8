## Bodies of float32 and float64 functions. `f` is a `Scope` of pyfuse_cl/codegen/functions.py.
<%! import math %>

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

## Some drivers overflow on the way to 1, which every float type has reached by 20.
<%def name="tanh()">
const ${T} bounded = fabs(a) > 20 ? copysign(${f.constant(20)}, a) : a;
return ${f.builtin("tanh", "bounded")};
</%def>
