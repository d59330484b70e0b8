## Accumulation within one work-item. A `total` is an `Accumulator`, and a `run` is a `Pass`.
<%!
    from pyfuse_cl.codegen.spelling import register_type
    from pyfuse_cl.promotion import BOOL
%>
<%namespace name="loops" file="loops.mako"/>

<%def name="declare(totals, compensated=False)">
% for total in totals:
    ${total.type} ${total.value} = ${total.identity};
  % if total.locates:
    ${total.position_type} ${total.value}_at = 0;
  % elif compensated and total.rounds:
    ${total.type} ${total.value}_lost = 0;
  % endif
% endfor
</%def>

## Folds in another state. `later` promises that its position is the greater.
<%def name="merge(total, values, later=False)">
% if total.locates:
    {
        const ${total.type} other = ${values[0]};
        const ${total.position_type} other_at = ${values[1]};
        ${beats(total, "better", "other", total.value)}
  % if not later:
        const ${total.truth_type} sooner = ${total.test("less", total.fields[1][1], "other_at", total.names[1])};
        ${beats(total, "worse", total.value, "other")}
        const ${total.truth_type} tie = ${total.test("greater", BOOL, "sooner", "worse")};
        const ${total.truth_type} wins = ${total.test("logical_or", BOOL, "better", "tie")};
  % endif
  % for (name, dtype), other in zip(total.fields, ("other", "other_at")):
        ${name} = ${total.chosen(dtype, "better" if later else "wins", other, name)};
  % endfor
    }
% elif values[0].isidentifier():
    ${total.value} = ${total.combined(total.value, values[0])};
% else:
    {
        const ${total.type} other = ${values[0]};
        ${total.value} = ${total.combined(total.value, "other")};
    }
% endif
</%def>

## As in NumPy, a NaN beats any number, and of equals the first wins.
<%def name="beats(total, name, new, old)">
    <% least, truth = total.expression.fold == "argmin", total.truth_type %>
% if total.dtype.kind == "f":
    const ${truth} ${name}_not = ${total.test("greater_equal" if least else "less_equal", total.dtype, new, old)};
    const ${truth} ${name}_number = ${total.test("equal", total.dtype, old, old)};
    const ${truth} ${name} = ${total.test("greater", BOOL, f"{name}_number", f"{name}_not")};
% else:
    const ${truth} ${name} = ${total.test("less" if least else "greater", total.dtype, new, old)};
% endif
</%def>

## `merge`, for a state declared as compensated: a float sum is Kahan's. What was lost is forgotten
## once the total is not finite, or it would become a NaN.
<%def name="merge_block(total, values)">
% if total.rounds:
    {
        const ${total.type} term = ${values[0]} - ${total.value}_lost;
        const ${total.type} sum = ${total.value} + term;
        const ${total.type} lost = (sum - ${total.value}) - term;
        ${total.value}_lost = fabs(lost) < (${total.type})(INFINITY) ? lost : (${total.type})(0);
        ${total.value} = sum;
    }
% else:
    ${merge(total, values)}
% endif
</%def>

<%def name="add_terms(run, point)">
    ${point.compute(run.roots)}
% for total in run.takers(point):
    <% terms = [point.value(argument, total.width) for argument in total.expression.arguments] %>
  % if len(terms) == 2:
    ${total.value} = ${total.plus_product(terms)};
  % elif total.locates:
    <% statements, position = point.position(total.expression.index, total.width) %>
    ${statements}
    ${merge(total, [*terms, position], later=run.loop.flat)}
  % else:
    ${merge(total, terms)}
  % endif
% endfor
</%def>

<%def name="close_block(run)">
% for lanes, total in zip(run.lanes, run.scalars):
  % for wide, half in lanes.halves():
    % for (name, dtype), source in zip(half.fields, wide.names):
    ${register_type(dtype, half.width)} ${name} = ${source}.lo;
    % endfor
    ${merge(half, [f"{source}.hi" for source in wide.names])}
  % endfor
    ${merge(total, half.names)}
% endfor
% for total, block in zip(run.totals, run.blocks):
    ${merge_block(total, block.names)}
% endfor
</%def>

## Calls the body for each point from `first` to `end`, in stretches that may go into one rounded
## partial sum.
<%def name="in_blocks(run, first, end, step)">
    <% sweep, at_point = run.loop, caller.body %>
    ${declare(run.totals, compensated=run.block)}
% if run.block:
    for (${sweep.index} ${sweep.block} = ${first}; ${sweep.block} < ${end}; ${sweep.block} += ${run.block} * ${step}) {
        const ${sweep.index} ${sweep.block}_end = min((${sweep.index})(${end}), ${sweep.block} + ${run.block} * ${step});
        <% first, end = sweep.block, f"{sweep.block}_end" %>
% else:
    {
% endif
        ${declare(run.lanes + run.blocks)}
        <%loops:over sweep="${sweep}" first="${first}" end="${end}" step="${step}" args="point, column">
            ${at_point(point=point, column=column)}
        </%loops:over>
        ${close_block(run)}
    }
</%def>

## A whole reduction, inside an expression.
<%def name="serial(run)">
    <%call expr="in_blocks(run, '0', run.loop.items, '1')" args="point, column">
        ${add_terms(run, point)}
    </%call>
</%def>
