## What the routines on small matrices share. A team is one work-item, or a whole work-group.
<%namespace name="routine" file="routine.mako"/>

## Each `matrix` of this work-group's chunk, with its workspace.
<%def name="each()">
    const int member = ${"get_local_id(0)" if k.team > 1 else 0};
    ${routine.chunk(length="matrices")}
% if k.team > 1:
    {
        const ${k.index} matrix = first;
% else:
    for (${k.index} matrix = first + get_local_id(0); matrix < end; matrix += ${k.group_size}) {
% endif
% if k.tile:
        ${k.number} work[${k.tile}];
% else:
        __global ${k.number} *work = ${k.scratch(0, k.number, "workspaces")} + (long)matrix${"" if k.interleaves else f" * {k.size('room')}"};
% endif
        ${caller.body()}
    }
</%def>

## The team shares out a range.
<%def name="share(name, start, end)">for (${k.index} ${name} = ${start} + member; ${name} < ${end}; ${name} += ${k.team})</%def>

<%def name="meet()">
% if k.team > 1:
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
% endif
</%def>

## Gives each member the sum or the greatest of their variables.
<%def name="pool(name, type, combined)">
% if k.team > 1:
    <% shared = k.local(f"pooled_{type}", type, k.team) %>
    ${meet()}
    ${shared}[member] = ${name};
  % for level in reversed(range(k.team.bit_length() - 1)):
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member < ${1 << level}) ${shared}[member] = ${combined.format(f"{shared}[member]", f"{shared}[member + {1 << level}]")};
  % endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    ${name} = ((volatile __local ${type} *)${shared})[0];
% endif
</%def>

<%def name="load(position, into, real='real', imag='imag')">
    {
        ${k.real} first_part, second_part;
        ${routine.load(real, position, "first_part")}
% if k.is_complex:
        ${routine.load(imag, position, "second_part")}
% endif
        ${into} = ${f"({k.number})(first_part, second_part)" if k.is_complex else "first_part"};
    }
</%def>

## Loads the matrix to the `place` of each `row` and `column`.
<%def name="load_all(place)">
    for (${k.index} cell = member; cell < ${k.rows} * ${k.columns}; cell += ${k.team}) {
        const ${k.index} row = (u${k.index})cell / ${k.columns}, column = cell - row * ${k.columns};
        ${load(f"matrix * {k.rows} * {k.columns} + cell", k.at(place))}
    }
    ${meet()}
</%def>

## Stores the outputs of one shape, each given by its `row` and `column`.
<%def name="store_all(rows, columns, **values)">
% if any(map(k.wants, values)):
    for (${k.index} cell = member; cell < ${rows} * ${columns}; cell += ${k.team}) {
        const ${k.index} row = (u${k.index})cell / ${columns}, column = cell - row * ${columns};
        ${store(f"matrix * {rows} * {columns} + cell", **values)}
    }
% endif
</%def>

<%def name="store(position, **values)">
    <% parts = {} %>
% for name, value in values.items():
    const ${k.number} ${name} = ${value};
    <% parts |= {name: f"{name}.x", f"{name}_imag": f"{name}.y"} if k.is_complex else {name: name} %>
% endfor
    ${routine.store(position, **parts)}
</%def>
