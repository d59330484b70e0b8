## What the interpreters of both kinds of device share. pyfuse_cl/codegen/interpreter.py describes
## the code. A case sees `w`, its step's words, and a base pointer for the result and each operand.

<%def name="opening(name, helpers, words, buffers, group_size, attributes='')">
#pragma OPENCL FP_CONTRACT OFF
${helpers}
enum { ${", ".join(f"{word} = {at}" for word, at in words.items())} };
typedef struct {
    int first, end;
} ${name}_constants;

__attribute__((reqd_work_group_size(${group_size}, 1, 1)))
${attributes}
__kernel void ${name}(
% for slot in range(buffers):
    __global uchar *buffer${slot},
% endfor
    const ${name}_constants constants)
</%def>

<%def name="pointers()">
% for number, name in enumerate(("out", "a", "b", "c")):
    __global uchar *const ${name}_base = bases[w[SLOTS] >> ${8 * number} & 255];
% endfor
</%def>

<%def name="dispatch(bodies)">
    switch (w[CASE]) {
% for number, body in enumerate(bodies):
        case ${number}: {
            ${body}
            break;
        }
% endfor
    }
</%def>

## Each of the rest computes one point. `at` has the addresses there of the result and the operands.

<%def name="map(k, at)">
% for number, name in enumerate(k.names):
    const ${k.type(number)} ${name} = ${k.read(number, at[1 + number])};
% endfor
    const ${k.type()} result = ${k.mapped()};
    ${k.write(at[0], "result")}
</%def>

<%def name="iota(k, at)">
    ${k.write(at[0], f"({k.type()})({at[1]})")}
</%def>

<%def name="reduce(k, at)">
    <% locates = k.case.fold.startswith("arg") %>
    ${k.type(0)} total = ${k.identity()};
    ${"int found = 0;" if locates else ""}
    const int terms = w[EXTRAS], a_term = w[EXTRAS + 1], b_term = w[EXTRAS + 2];
    #pragma unroll 4
    for (int term = 0; term < terms; ++term) {
% for number, name in enumerate(k.names):
        const ${k.type(number)} ${name} = ${k.read(number, f"{at[1 + number]} + term * {name}_term")};
% endfor
% if locates:
        ## As in NumPy, a NaN beats any number, and of equals the first wins.
        if (total == total && !(a ${">=" if k.case.fold == "argmin" else "<="} total)) {
            total = a;
            found = term;
        }
% else:
        total = ${k.folded()};
% endif
    }
    ${k.write(at[0], "found" if locates else "total")}
</%def>

<%def name="gather(k, at)">
    int address = ${at[1]};
% for number in range(1, len(k.names)):
    {
        const long extent = w[EXTRAS + ${2 * number - 2}], chosen = ${k.read(number, at[1 + number])};
        address += (int)clamp(chosen < 0 ? chosen + extent : chosen, 0L, extent - 1) * w[EXTRAS + ${2 * number - 1}];
    }
% endfor
    const ${k.type()} result = ${k.read(0, "address")};
    ${k.write(at[0], "result")}
</%def>

<%def name="scatter(k, at)">
    int address = ${at[0]}, valid = 1;
% for number in range(1, len(k.names)):
    {
        const long extent = w[EXTRAS + ${2 * number - 2}], chosen = ${k.read(number, at[1 + number])};
        if (chosen < -extent || chosen >= extent) valid = 0;
        else address += (int)(chosen < 0 ? chosen + extent : chosen) * w[EXTRAS + ${2 * number - 1}];
    }
% endfor
    const ${k.type()} result = ${k.read(0, at[1])};
    if (valid) {
        ${k.write("address", "result")}
    }
</%def>
