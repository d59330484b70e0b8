## What the helper functions of a kernel share.

<%def name="function(name, signature, inline, statements)">\
#ifndef ${name.upper()}
#define ${name.upper()}
static ${"inline __attribute__((always_inline))" if inline else "__attribute__((noinline))"}
${signature}
{
${statements}
}
#endif
</%def>

<%def name="returning(value)">return ${value};</%def>

## A user's expression may end in a comment.
<%def name="custom(T, expression, is_bool)">
typedef ${T} T;
return (
${expression}
)${" != 0" if is_bool else ""};
</%def>

## Declares `name` by Horner's rule, from the highest power down.
<%def name="polynomial(name, variable, coefficients)">
${T} ${name} = ${f.constant(coefficients[0])};
% for coefficient in coefficients[1:]:
${name} = ${f.fma(name, variable, coefficient)};
% endfor
</%def>

## Reads a vector that lies partly or wholly outside its buffer; those lanes are zero. It is rare,
## so it stays out of line: written out at each load, it would multiply the time to compile.
<%def name="overhanging(name, element, lane, width, half)">\
#ifndef ${name.upper()}
#define ${name.upper()}
static __attribute__((noinline))
void ${name}(${lane}${width} *vector, __global const ${element} *buffer, long first, long size)
{
    ${lane} lanes[${width}];
    for (int lane = 0; lane < ${width}; ++lane) {
        const long at = first + lane;
        lanes[lane] = at >= 0 && at < size ? ${"vload_half(at, buffer)" if half else "buffer[at]"} : 0;
    }
    *vector = vload${width}(0, lanes);
}
static inline __attribute__((always_inline))
${lane}${width} ${name}_or_whole(__global const ${element} *buffer, long first, long size)
{
    if (first >= 0 && first <= size - ${width}) return vload${"_half" * half}${width}(0, buffer + first);
    if (first <= -${width} || first >= size) return 0;
    ${lane}${width} vector;
    ${name}(&vector, buffer, first, size);
    return vector;
}
#endif

</%def>
