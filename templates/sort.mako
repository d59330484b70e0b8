## What the sorts of both kinds of device share.
<%namespace name="routine" file="routine.mako"/>

<%def name="chunk()">
    const ${k.index} row = group / ${k.size("chunks")}, part = group % ${k.size("chunks")};
    const ${k.index} row_start = row * ${k.size("length")};
    ${routine.chunk("part", "length")}
    __global ${k.index} *row_counts = ${k.buffer("counts")} + (long)row * 256 * ${k.size("chunks")};
</%def>

## An element as the previous pass left it.
<%def name="load_bits(position, into)">
% if k.first:
    <% bits = k.to_bits("element") %>
    {
        ${k.type("keys")} element;
        ${routine.load("keys", position, "element")}
        ${into} = ${bits};
    }
% else:
    ${into} = ${k.buffer("keys_in")}[${position}];
% endif
</%def>

## Leaves an element for the next pass or, after the last, in the results.
<%def name="put(position, bits, origin)">
% if not k.last:
    ${k.buffer("keys_out")}[${position}] = ${bits};
  % if k.finds_positions:
    ${k.buffer("origins_out")}[${position}] = ${origin};
  % endif
% elif "sort" in k.wanted and not k.has_epilogue:
    ((__global ${k.bits} *)${k.out("sort")})[${position}] = ${bits};
    ${routine.store(position, argsort=origin)}
% else:
    ${routine.store(position, sort="sort" in k.wanted and k.from_bits(bits), argsort=origin)}
% endif
</%def>
