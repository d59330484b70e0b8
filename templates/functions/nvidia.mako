## Correctly rounded float32 division and square root, for whole vectors. NVIDIA's own code tests
## and branches for each lane; these test once, and share a divisor's reciprocal between lanes.
## One Newton step on the hardware's estimate is exact unless something underflows or overflows.
## If that may have happened in any lane, the whole vector takes the ordinary way.

<%def name="estimate(instruction, operand, f, T)">
% for lane in range(f.width):
float estimate${lane};
__asm__("${instruction}.approx.ftz.f32 %0, %1;" : "=f"(estimate${lane}) : "f"(${operand}.s${f"{lane:x}"}));
% endfor
const ${T} estimate = (${T})(${", ".join(f"estimate{lane}" for lane in range(f.width))});
</%def>

<%def name="at_least(value, bound, f)">\
${" & ".join(f"(fabs({value}.s{lane:x}) >= {bound})" for lane in range(f.width))}\
</%def>

<%def name="divide()">
${estimate("rcp", "b", f, T)}
const ${T} inverse = fma(estimate, fma(-b, estimate, (${T})(1.0f)), estimate);
const ${T} first = a * inverse;
const ${T} quotient = fma(fma(-b, first, a), inverse, first);
if (${at_least("a", "0x1p-100f", f)} & ${at_least("quotient", "0x1p-100f", f)}) return quotient;
return a / b;
</%def>

<%def name="sqrt()">
${estimate("rsqrt", "a", f, T)}
const ${T} first = a * estimate;
const ${T} root = fma(fma(-first, first, a), estimate * 0.5f, first);
## A negative subnormal would give infinity, so here it is the operand that is tested.
if (${" & ".join(f"(a.s{lane:x} >= 0x1p-100f) & (a.s{lane:x} < INFINITY)" for lane in range(f.width))}) return root;
return sqrt(a);
</%def>
