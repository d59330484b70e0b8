## Loops over the items of a sweep. Each calls `body(point, column)` for a whole vector, and again
## for the single points that are left at the end of a row.

<%def name="vector(sweep, row, column, body)">
    <% point = sweep.vector(row, column) %>
    ${point.opening}
    ${body(point=point, column=column)}
</%def>

<%def name="remainder(sweep, row, body)">
    for (${sweep.index} ${sweep.point} = ${sweep.vectors} * ${sweep.width}; ${sweep.point} < ${sweep.extent}; ++${sweep.point}) {
        <% point = sweep.single(row) %>
        ${point.opening}
        ${body(point=point, column=None)}
    }
</%def>

## The one item with this number.
<%def name="item(sweep, number, body)">
    <% row, column = sweep.scope, number %>
% if not sweep.flat:
  % if sweep.strip:
    const ${sweep.index} ${sweep.row} = (u${sweep.index})${number} / ${sweep.strip} % ${sweep.rows};
    const ${sweep.index} ${sweep.column} = (u${sweep.index})${number} / ${sweep.strip} / ${sweep.rows} * ${sweep.strip} + ${number} % ${sweep.strip};
  % else:
    const ${sweep.index} ${sweep.row} = (u${sweep.index})${number} / (u${sweep.index})${sweep.row_items};
    const ${sweep.index} ${sweep.column} = ${number} - ${sweep.row} * ${sweep.row_items};
  % endif
    <% row, column = sweep.in_row(), sweep.column %>
    ${row.opening}
% endif
% if sweep.has_remainder or sweep.strip:
    if (${column} < ${sweep.vectors}) {
        ${vector(sweep, row, column, body)}
  % if sweep.has_remainder:
    } else if (${column} == ${sweep.vectors}) {
        ${remainder(sweep, row, body)}
  % endif
    }
% else:
    ${vector(sweep, row, column, body)}
% endif
</%def>

## Part of one row, with no test inside the loop.
<%def name="along(sweep, row, first, end, step, body)">
    const ${sweep.index} ${sweep.stop} = min((${sweep.index})(${end}), (${sweep.index})${sweep.vectors});
    ${sweep.index} ${sweep.column} = ${first};
% if sweep.early_loads:
    <% loads, steps = sweep.unrolled(row, step) %>
    for (; ${steps[-1][1]} < ${sweep.stop}; ${sweep.column} += ${sweep.unroll} * ${step}) {
        ${loads}
  % for point, column in steps:
        ${body(point=point, column=column)}
  % endfor
    }
% elif sweep.unroll > 1:
    #pragma unroll ${sweep.unroll}
% endif
    for (; ${sweep.column} < ${sweep.stop}; ${sweep.column} += ${step}) {
        ${vector(sweep, row, sweep.column, body)}
    }
% if sweep.has_remainder:
    if (${sweep.column} == ${sweep.vectors} && ${sweep.column} < ${end}) {
        ${remainder(sweep, row, body)}
    }
% endif
</%def>

<%def name="one(sweep, number)">
    ${item(sweep, number, caller.body)}
</%def>

## Every `step`th item from `first` to `end`.
<%def name="over(sweep, first, end, step='1')">
    <% body = caller.body %>
% if sweep.flat:
    ${along(sweep, sweep.scope, first, end, step, body)}
% elif not sweep.goes_by_rows(step):
    for (${sweep.index} ${sweep.item} = ${first}; ${sweep.item} < ${end}; ${sweep.item} += ${step}) {
        ${item(sweep, sweep.item, body)}
    }
% else:
    for (${sweep.index} ${sweep.item} = ${first}; ${sweep.item} < ${end};) {
        const ${sweep.index} ${sweep.row} = ${sweep.item} / ${sweep.row_items};
        const ${sweep.index} ${sweep.row}_start = ${sweep.row} * ${sweep.row_items};
        <% row = sweep.in_row() %>
        ${row.opening}
        ${sweep.hoisted(row)}
        ${along(sweep, row, f"{sweep.item} - {sweep.row}_start", f"min((({sweep.index})({end})) - {sweep.row}_start, ({sweep.index}){sweep.row_items})", "1", body)}
        ${sweep.item} = ${sweep.row}_start + ${sweep.row_items};
    }
% endif
</%def>
