## The hooks of every routine. Its template imports `RoutineHooks`, or a subclass, as `Hooks`.

## An element of an operand, with the elementwise work that leads to it. Or `k.lanes` of them.
<%def name="load(name, position, into, width=1)">
    <% operand = k.kernel.operands[name] %>
    <% point = k.point(operand, position, width) %>
    {
        ${point.opening}
        ${point.compute([operand.value])}
        ${into} = ${point.value(operand.value, width)};
    }
</%def>

## An element of each output that has one shape rule, with the elementwise work that follows. A
## float16 must be rounded already. Outputs that are not in `k.wanted` are left out.
<%def name="store(position, **values)">
% if k.has_epilogue:
    {
        ${k.epilogue(position, values)}
    }
% else:
  % for name in filter(k.wanted.get, values):
    ${k.write(name, position, values[name])}
  % endfor
% endif
</%def>

## This work-item's share of the numbers `at` up to a count, by the size `chunk` of each group.
<%def name="shared(count)">
    for (int at = group * ${k.size("chunk")} + get_local_id(0), end = min((group + 1) * ${k.size("chunk")}, ${count}); at < end; at += ${k.group_size}) {
        ${caller.body()}
    }
</%def>

## Declares `c0`, `c1`... for a position in C order among the first axes.
<%def name="coordinates(position, axes)">
    uint rest = ${position};
% for axis in range(axes - 1, 0, -1):
    const int c${axis} = rest % ${k.size(f"n{axis}")};
    rest /= ${k.size(f"n{axis}")};
% endfor
    const int c0 = rest;
</%def>

## Declares the `first` and the `end` of the points of one chunk.
<%def name="chunk(number='group', length='points')">
    const ${k.index} first = ${number} * ${k.size("chunk")};
    const ${k.index} end = first + min(${k.size("chunk")}, ${k.size(length)} - first);
</%def>

## A CPU's loop over the positions `at` of a run, with each operand's element under its own name.
## The work that leads to them is done in vectors.
<%def name="each(first, end, *names)">
    {
        ${k.index} at = ${first};
% if k.lanes > 1:
        while (at <= ${end} - ${k.lanes}) {
  % for name in names:
            ${k.type(name, k.lanes)} ${name}_vector;
            ${load(name, "at", f"{name}_vector", k.lanes)}
            ${k.type(name)} ${name}_lanes[${k.lanes}];
            vstore${k.lanes}(${name}_vector, 0, ${name}_lanes);
  % endfor
            for (int lane = 0; lane < ${k.lanes}; ++lane, ++at) {
  % for name in names:
                const ${k.type(name)} ${name} = ${name}_lanes[lane];
  % endfor
                ${caller.body()}
            }
        }
% endif
        for (; at < ${end}; ++at) {
% for name in names:
            ${k.type(name)} ${name};
            ${load(name, "at", name)}
% endfor
            ${caller.body()}
        }
    }
</%def>
