## One row of a staged kernel. The caller defines `member`, `active` and, if rows are split, `split`.
<%! from pyfuse_cl.codegen.spelling import lane, register_type %>
<%namespace name="loops" file="loops.mako"/>
<%namespace name="folds" file="folds.mako"/>
<%namespace name="teams" file="teams.mako"/>

<%def name="whole_row(k, row)">
    ${row.declare_kept()}
% for reduction in k.finished:
    <% total = row.accumulator(reduction) %>
    ${finish(k, row, total, k.splits)}
    ${total.publish(row.scope)}
% endfor
% for description, shape in k.stages:
    <% stage = row.stage(description, shape) %>
    <% sweep = stage.loop %>
    ${row.scope.hoist(stage.roots, shape.variables)}
  % if stage.span:
    const ${sweep.index} ${sweep.item}_first = split * ${stage.span};
    const ${sweep.index} ${sweep.item}_end = min((${sweep.index})${sweep.items}, ${sweep.item}_first + ${stage.span});
  % else:
    const ${sweep.index} ${sweep.item}_first = 0, ${sweep.item}_end = ${sweep.items};
  % endif
  % if stage.scan:
    ${scan(k, row, stage, f"{sweep.item}_first", f"{sweep.item}_end")}
  % else:
    ${accumulate(k, row, stage, f"{sweep.item}_first", f"{sweep.item}_end")}
  % endif
% endfor
% if k.stores:
    if (active && member == 0${" && split == 0" if k.groups else ""}) {
        ${row.scope.store(k.stores)}
    }
% endif
</%def>

## Folds the partial results that the first `count` splits left.
<%def name="finish(k, row, total, count)">
    ${total.declare(compensated=True)}
    #pragma unroll 4
    for (int piece = member; piece < (active ? ${count} : 0); piece += ${k.team.size}) {
        ${total.merge_block([place.read() for place in row.partials(total, "piece")])}
    }
    ${teams.combine(k.team, total)}
</%def>

<%def name="accumulate(k, row, stage, first, end)">
    <% sweep, run = stage.loop, stage.run %>
% if k.schedule.kept and k.team.frame.target.kind == "gpu":
    ${in_registers(k, row, stage)}
% else:
    <%folds:in_blocks sweep="${sweep}" run="${run}" first="${first} + member" end="(active ? ${end} : 0)" step="${k.team.size}" args="start, stop">
        <%loops:over sweep="${sweep}" first="${start}" end="${stop}" step="${k.team.size}" unroll="${stage.unroll}" loads="${stage.loads}" args="point, column">
            ${row.compute(stage, point, column)}
            ${run.add_terms(point)}
            ${point.store(stage.stores)}
        </%loops:over>
    </%folds:in_blocks>
% endif
% for total in run.totals:
    ${teams.combine(k.team, total)}
  % if stage.span:
    if (active && member == 0) {
    % for place, (name, _) in zip(row.partials(total, "split"), total.fields):
        ${place.write(name)}
    % endfor
    }
  % else:
    ${total.publish(row.scope)}
  % endif
% endfor
</%def>

## The loop is unrolled, so that what is kept for later stages stays in registers. Idle members
## load the row's last vector: with no branch around them, all the loads are in flight at once.
<%def name="in_registers(k, row, stage)">
    <% sweep, run = stage.loop, stage.run %>
    <%def name="left_over(point, column)">
        ${run.add_terms(point)}
        ${point.store(stage.stores)}
    </%def>
    ${run.declare()}
    {
        ${run.open_block()}
        #pragma unroll
        for (int slot = 0; slot < ${k.schedule.slots}; ++slot) {
            const bool live = active && member + slot * ${k.team.size} < ${sweep.vectors};
            const ${sweep.index} column = min((${sweep.index})(member + slot * ${k.team.size}), ${sweep.vectors} - 1);
            ${"if (live) " if stage.stores else ""}{
                <% point = sweep.vector(row.scope, "column") %>
                ${point.opening}
                ${row.compute(stage, point, "slot")}
                ${"" if stage.stores else "if (live) "}{
                    ${run.add_terms(point)}
                    ${point.store(stage.stores)}
                }
            }
        }
% if sweep.has_remainder:
        if (active && member == ${k.team.size} - 1) {
            ${loops.remainder(sweep, row.scope, left_over)}
        }
% endif
        ${run.close_block()}
    }
</%def>

## Works through a row a tile at a time. `carry` is the fold of everything before the tile.
<%def name="scan(k, row, stage, first, end)">
    <% sweep, carry, term = stage.loop, row.accumulator(stage.scan), stage.scan.arguments[0] %>
    <%def name="serially(point, column)">
        ${point.compute([term])}
        ${carry.merge_block([point.value(term, carry.width)])}
        ${carry.publish(point)}
        ${point.store(stage.stores)}
    </%def>
% if stage.span:
    ${finish(k, row, carry, "split")}
    ## Each member's share of what rounding lost does not belong to the team's total.
    ${f"{carry.value}_lost = 0;" if carry.rounds else ""}
% else:
    ${carry.declare(compensated=True)}
% endif
% if k.team.across:
    ${loops.along(sweep, row.scope, first, end, "1", stage.unroll, serially, stage.loads)}
% else:
    <% vector = register_type(carry.dtype, sweep.width) %>
    const ${sweep.index} last_vector = min(${end}, ${sweep.vectors}) - 1;
    for (${sweep.index} tile = ${first}; tile <= last_vector; tile += ${k.team.size}) {
        const bool live = active && tile + member <= last_vector;
        const ${sweep.index} column = min(tile + member, last_vector);
        <% point = sweep.vector(row.scope, "column") %>
        ${point.opening}
        ${point.compute([term])}
        ${vector} running = live ? ${point.value(term, sweep.width)} : (${vector})(${carry.identity});
        ${carry.prefix("running", sweep.width)}
        ${carry.type} own = ${lane("running", sweep.width - 1) if sweep.width > 1 else "running"};
        ${teams.prefix(k.team, carry)}
        const ${vector} start = (${vector})(${carry.combined(carry.value, "before")});
        running = ${carry.combined("start", "running", sweep.width)};
        ${carry.merge_block(["whole"])}
        if (live) {
            const ${vector} scanned = ${k.team.frame.library.cast("running", carry.dtype, stage.scan.dtype, sweep.width)};
            ${point.bind(stage.scan, "scanned")}
            ${point.store(stage.stores)}
        }
    }
  % if sweep.has_remainder:
    if (active && member == 0 && ${first} <= ${sweep.vectors} && ${sweep.vectors} < ${end}) {
        ${loops.remainder(sweep, row.scope, serially)}
    }
  % endif
% endif
</%def>
