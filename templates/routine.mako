## The hooks of every routine. Its template imports `RoutineHooks`, or a subclass, as `Hooks`.

## An element of an operand, with the elementwise work that leads to it.
<%def name="load(name, position, into)">
    <% operand = k.kernel.operands[name] %>
    <% point = k.point(operand, position) %>
    {
        ${point.opening}
        ${point.compute([operand.value])}
        ${into} = ${point.value(operand.value, 1)};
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

## Declares the `first` and the `end` of the points of one chunk.
<%def name="chunk(number='group', length='points')">
    const ${k.index} first = ${number} * ${k.size("chunk")};
    const ${k.index} end = first + min(${k.size("chunk")}, ${k.size(length)} - first);
</%def>
