## Bodies of integer functions. `f` is a `FunctionBody`.

## Dividing by 0, or the least integer by -1, traps on a CPU.
<%def name="safe_divisor()">\
% if f.is_signed:
const ${T} divisor = (b == ${f.constant(0)}) | (b == ${f.constant(-1)}) ? ${f.constant(1)} : b;\
% else:
const ${T} divisor = b == ${f.constant(0)} ? ${f.constant(1)} : b;\
% endif
</%def>

<%def name="floor_divide()">
${safe_divisor()}
${T} quotient = a / divisor;
% if f.is_signed:
const ${T} rest = a - quotient * divisor;
quotient -= (rest != ${f.constant(0)}) & ((rest ^ b) < ${f.constant(0)}) ? ${f.constant(1)} : ${f.constant(0)};
quotient = b == ${f.constant(-1)} ? ${f.op("negative", "a")} : quotient;
% endif
return b == ${f.constant(0)} ? ${f.constant(0)} : quotient;
</%def>

<%def name="fmod()">
${safe_divisor()}
return a % divisor;
</%def>

<%def name="remainder()">
const ${T} rest = ${f.op("fmod", "a", "b")};
% if f.is_signed:
return rest + ((rest != ${f.constant(0)}) & ((rest ^ b) < ${f.constant(0)}) ? b : ${f.constant(0)});
% else:
return rest;
% endif
</%def>

<%def name="reciprocal()">
% if f.is_signed:
return (a == ${f.constant(1)}) | (a == ${f.constant(-1)}) ? a : ${f.constant(0)};
% else:
return a == ${f.constant(1)} ? a : ${f.constant(0)};
% endif
</%def>

## A negative power is the same positive power of the truncated reciprocal.
<%def name="power()">
% if f.is_signed:
${T} base = b < ${f.constant(0)} ? ${f.op("reciprocal", "a")} : a;
% else:
${T} base = a;
% endif
${f.type(f.unsigned)} exponent = ${f.view(f.op("abs", "b"), f.unsigned)};
${T} product = ${f.constant(1)};
while (${f.any("exponent != " + f.constant(0, f.unsigned))}) {
    const ${T} next = ${f.op("multiply", "product", "base")};
    product = (exponent & ${f.constant(1, f.unsigned)}) != ${f.constant(0, f.unsigned)} ? next : product;
    base = ${f.op("square", "base")};
    exponent >>= 1;
}
return product;
</%def>

<%def name="gcd()">
<% U, zero = f.type(f.unsigned), f.constant(0, f.unsigned) %>
${U} kept = ${f.view(f.op("abs", "a"), f.unsigned)};
${U} divisor = ${f.view(f.op("abs", "b"), f.unsigned)};
while (${f.any("divisor != " + zero)}) {
    const ${U} rest = ${f.op("fmod", "kept", "divisor", dtype=f.unsigned)};
    kept = divisor != ${zero} ? divisor : kept;
    divisor = rest;
}
return ${f.view("kept")};
</%def>

## Compilers take the built-in `abs` of the least integer to be impossible.
<%def name="absolute()">
return a < ${f.constant(0)} ? ${f.op("negative", "a")} : a;
</%def>

<%def name="sign()">
% if f.is_signed:
return a > ${f.constant(0)} ? ${f.constant(1)} : a >> ${f.bits - 1};
% else:
return a > ${f.constant(0)} ? ${f.constant(1)} : a;
% endif
</%def>

<%def name="mul_hi()">
% if f.bits == 32 and f.width > 1:
return ${f.convert(f"({f.convert('a', 'u8')} * {f.convert('b', 'u8')}) >> 32")};
% else:
return mul_hi(a, b);
% endif
</%def>

## OpenCL shifts by the count modulo the width. NumPy shifts every bit out.
<%def name="left_shift()">
const ${f.type(f.unsigned)} count = ${f.view("b", f.unsigned)};
const ${T} shifted = ${f.view(f"{f.view('a', f.unsigned)} << (count & {f.constant(f.bits - 1, f.unsigned)})")};
return count < ${f.constant(f.bits, f.unsigned)} ? shifted : ${f.constant(0)};
</%def>

<%def name="right_shift()">
% if f.is_signed:
return a >> (${f.view("b", f.unsigned)} < ${f.constant(f.bits, f.unsigned)} ? b : ${f.constant(f.bits - 1)});
% else:
return b < ${f.constant(f.bits)} ? a >> b : ${f.constant(0)};
% endif
</%def>
