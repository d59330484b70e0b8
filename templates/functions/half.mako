## Bodies of functions for float16, which is held in a float32. `f` is a `FunctionBody`.

## Scales the last bit of a half, which is never under 2**-24, to 1, and rounds to an integer.
<%def name="round_to_half()">
<%
    U, shift, bias = f.type(f.unsigned), f.limits.nmant, f.limits.maxexp - 1
    exponent = f"{f.view('fabs(a)', f.unsigned)} >> {shift}"
%>
const ${U} exponent = ${exponent};
const ${U} last_bit = max(exponent, ${f.constant(bias - 14, f.unsigned)}) - 10;
const ${T} scaled = a * ${f.view(f"({2 * bias} - last_bit) << {shift}")};
const ${T} rounded = rint(scaled) * ${f.view(f"last_bit << {shift}")};
return fabs(a) >= 65520 ? copysign(${f.constant(float("inf"))}, a) : rounded;
</%def>

<%def name="to_bits()">
<% U = f.type("u4") %>
const ${T} size = fabs(a);
const ${U} shifted = ${f.view("size", "u4")} >> 13;
const ${U} subnormal = ${f.convert(f"(size < 0x1p-14f ? size : {f.constant(0)}) * 0x1p24f", "u4")};
const ${U} bits = size < 0x1p-14f ? subnormal : size < INFINITY ? shifted - (112u << 10) : shifted & 0x7fffu;
return ${f.convert(f"bits | (({f.view('a', 'u4')} >> 16) & 0x8000u)", "u2")};
</%def>

<%def name="from_bits()">
<% U = f.type("u4") %>
const ${U} bits = ${f.convert("a", "u4")};
const ${U} size = bits & 0x7fffu;
const ${U} subnormal = ${f.view(f.convert("size", "f4") + " * 0x1p-24f", "u4")};
const ${U} wide = size < 0x400u ? subnormal : size < 0x7c00u ? (size << 13) + (112u << 23) : (size << 13) | 0x7f800000u;
return ${f.view("wide | ((bits & 0x8000u) << 16)", "f4")};
</%def>

<%def name="nextafter()">
const ${f.type("u4")} bits = ${f.convert(f.bitcast("a", "f2", "u2"), "u4")};
const ${f.type("u2")} stepped = ${f.convert("(a < b) == (a > 0) ? bits + 1 : bits - 1", "u2")};
const ${T} next = a == 0 ? copysign(${f.constant(2.0**-24)}, b) : ${f.bitcast("stepped", "u2", "f2")};
return a == b ? a : (a != a) | (b != b) ? a + b : next;
</%def>
