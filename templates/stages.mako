## One row of a staged kernel. The caller defines `member`, `active` and, if rows are split, `split`.
<%! from functools import partial %>
<%! from pyfuse_cl.codegen.spelling import lane, register_type, shifted %>
<%namespace name="loops" file="loops.mako"/>
<%namespace name="folds" file="folds.mako"/>
<%namespace name="teams" file="teams.mako"/>

<%def name="whole_row(row)">
% for expression, array in row.kept.items():
    <% kind = register_type(expression.dtype, k.schedule.sweeps[0].width) %>
  % if k.group_size > 1:
    ## Intel's CPU compiler takes a negation to be the same in all work-items, past a barrier.
    #ifdef cl_intel_vec_len_hint
    volatile ${kind} ${array}[${k.schedule.slots}];
    #else
    ${kind} ${array}[${k.schedule.slots}];
    #endif
  % else:
    ${kind} ${array}[${k.schedule.slots}];
  % endif
% endfor
% for total in map(row.accumulator, k.finished):
    ${finish(row, total, k.size("splits"))}
    ${total.publish(row.scope)}
% endfor
% for stage in row.stages():
    ${stage.hoisted}
  % if stage.span:
    const ${k.index} ${stage.first} = split * ${stage.span};
    const ${k.index} ${stage.end} = min((${k.index})${stage.loop.items}, ${stage.first} + ${stage.span});
  % else:
    const ${k.index} ${stage.first} = 0, ${stage.end} = ${stage.loop.items};
  % endif
    ${getattr(local, stage.way)(row, stage, stage.loop)}
  % for total in stage.run.totals:
    ${teams.combine(k.team, total)}
    % if stage.span:
    if (active && member == 0) {
      % for place, name in zip(row.partials(total, "split"), total.names):
        ${place.write(name)}
      % endfor
    }
    % else:
    ${total.publish(row.scope)}
    % endif
  % endfor
% endfor
% if k.stores:
    if (active && member == 0${" && split == 0" if k.groups else ""}) {
        ${row.scope.store(k.stores)}
    }
% endif
</%def>

## Folds the partial results that the first `count` splits left.
<%def name="finish(row, total, count)">
    ${folds.declare([total], compensated=True)}
    #pragma unroll 4
    for (int piece = member; piece < (active ? ${count} : 0); piece += ${k.team.size}) {
        ${folds.merge_block(total, [place.read() for place in row.partials(total, "piece")])}
    }
    ${teams.combine(k.team, total)}
</%def>

<%def name="compute(row, stage, point, slot)">
    <% statements, kept = row.compute(stage, point, slot) %>
    ${statements}
% for array, value in kept.items():
    ${array}[${slot}] = ${value};
% endfor
</%def>

<%def name="fold_in_blocks(row, stage, sweep)">
    <%folds:in_blocks run="${stage.run}" first="${stage.first} + member" end="(active ? ${stage.end} : 0)" step="${k.team.size}" args="point, column">
        ${compute(row, stage, point, column)}
        ${folds.add_terms(stage.run, point)}
        ${point.store(stage.stores)}
    </%folds:in_blocks>
</%def>

## The loop is unrolled, so that what is kept for later stages stays in registers. Idle members
## load the row's last vector: with no branch around them, all the loads are in flight at once.
<%def name="fold_in_registers(row, stage, sweep)">
    <%def name="use(point, column=None)">
        ${folds.add_terms(stage.run, point)}
        ${point.store(stage.stores)}
    </%def>
    ${folds.declare(stage.run.totals, compensated=stage.run.block)}
    {
        ${folds.declare(stage.run.lanes + stage.run.blocks)}
        #pragma unroll
        for (int slot = 0; slot < ${k.schedule.slots}; ++slot) {
            const bool live = active && member + slot * ${k.team.size} < ${sweep.vectors};
            const ${k.index} column = min((${k.index})(member + slot * ${k.team.size}), ${sweep.vectors} - 1);
            ${"if (live) " if stage.stores else ""}{
                <% point = sweep.vector(row.scope, "column") %>
                ${point.opening}
                ${compute(row, stage, point, "slot")}
                ${"" if stage.stores else "if (live) "}{
                    ${use(point)}
                }
            }
        }
% if sweep.has_remainder:
        if (active && member == ${k.team.size} - 1) {
            ${loops.remainder(sweep, row.scope, use)}
        }
% endif
        ${folds.close_block(stage.run)}
    }
</%def>

## Declares `carry`, the fold of everything before the point or the tile that a scan has reached.
<%def name="start_scan(row, stage, carry)">
% if stage.span:
    ${finish(row, carry, "split")}
  % if carry.rounds:
    ## Each member's share of what rounding lost does not belong to the team's total.
    ${carry.value}_lost = 0;
  % endif
% else:
    ${folds.declare([carry], compensated=True)}
% endif
</%def>

<%def name="scan_point(stage, carry, point, column)">
    ${point.compute(stage.scan.arguments)}
    ${folds.merge_block(carry, [point.value(stage.scan.arguments[0], carry.width)])}
    ${carry.publish(point)}
    ${point.store(stage.stores)}
</%def>

<%def name="scan_serially(row, stage, sweep)">
    <% carry = row.accumulator(stage.scan) %>
    ${start_scan(row, stage, carry)}
    ${loops.along(sweep, row.scope, stage.first, stage.end, "1", partial(scan_point, stage, carry))}
</%def>

<%def name="scan_by_tiles(row, stage, sweep)">
    <% carry, term = row.accumulator(stage.scan), stage.scan.arguments[0] %>
    <% vector = register_type(carry.dtype, sweep.width) %>
    ${start_scan(row, stage, carry)}
    const ${k.index} last_vector = min(${stage.end}, ${sweep.vectors}) - 1;
    for (${k.index} tile = ${stage.first}; tile <= last_vector; tile += ${k.team.size}) {
        const bool live = active && tile + member <= last_vector;
        const ${k.index} column = min(tile + member, last_vector);
        <% point = sweep.vector(row.scope, "column") %>
        ${point.opening}
        ${point.compute([term])}
        ${vector} running = live ? ${point.value(term, sweep.width)} : (${vector})(${carry.identity});
% for level in range(sweep.width.bit_length() - 1):
        <% earlier = k.frame.name("shifted") %>
        const ${vector} ${earlier} = ${shifted("running", 1 << level, carry.identity, carry.dtype, sweep.width)};
        running = ${carry.combined(earlier, "running", sweep.width)};
% endfor
        ${carry.type} own = ${lane("running", sweep.width - 1) if sweep.width > 1 else "running"};
        ${teams.prefix(k.team, carry)}
        const ${vector} start = (${vector})(${carry.combined(carry.value, "before")});
        running = ${carry.combined("start", "running", sweep.width)};
        ${folds.merge_block(carry, ["whole"])}
        if (live) {
            const ${vector} scanned = ${k.frame.library.cast("running", carry.dtype, stage.scan.dtype, sweep.width)};
            ${point.bind(stage.scan, "scanned")}
            ${point.store(stage.stores)}
        }
    }
% if sweep.has_remainder:
    if (active && member == 0 && ${stage.first} <= ${sweep.vectors} && ${sweep.vectors} < ${stage.end}) {
        ${loops.remainder(sweep, row.scope, partial(scan_point, stage, carry))}
    }
% endif
</%def>
