## Accumulation within one work-item.
<%namespace name="loops" file="loops.mako"/>

## Kahan's sum. What was lost is forgotten once the total is not finite, or it would become a NaN.
<%def name="compensated(total, term)">
    {
        const ${total.type} term = ${term} - ${total.value}_lost;
        const ${total.type} sum = ${total.value} + term;
        const ${total.type} lost = (sum - ${total.value}) - term;
        ${total.value}_lost = fabs(lost) < (${total.type})(INFINITY) ? lost : (${total.type})(0);
        ${total.value} = sum;
    }
</%def>

## Calls the body for each stretch of items that may go into one rounded partial sum.
<%def name="in_blocks(sweep, run, first, end, step)">
    ${run.declare()}
% if run.block:
    for (${sweep.index} ${sweep.block} = ${first}; ${sweep.block} < ${end}; ${sweep.block} += ${run.block} * ${step}) {
        const ${sweep.index} ${sweep.block}_end = min((${sweep.index})(${end}), ${sweep.block} + ${run.block} * ${step});
        <% first, end = sweep.block, f"{sweep.block}_end" %>
% else:
    {
% endif
        ${run.open_block()}
        ${caller.body(start=first, stop=end)}
        ${run.close_block()}
    }
</%def>

## A whole reduction, inside an expression.
<%def name="serial(sweep, run)">
    <%call expr="in_blocks(sweep, run, '0', sweep.items, '1')" args="start, stop">
        <%loops:over sweep="${sweep}" first="${start}" end="${stop}" args="point, column">
            ${run.add_terms(point)}
        </%loops:over>
    </%call>
</%def>
