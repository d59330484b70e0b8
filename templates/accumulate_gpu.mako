## Adds values into bins as 64-bit integers, atomically. A float is scaled by its bin's greatest
## exponent so that no sum can overflow, and a float64 takes a second word for what the first drops.
<%! from pyfuse_cl.codegen.accumulation import AccumulateHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

<%def name="by_cell()">
    const ${k.index} cell = group * ${k.group_size} + get_local_id(0);
    if (cell < ${k.size("cells")}) {
        ${caller.body()}
    }
</%def>

## Each `value` of this work-group's chunk, with the `cell` that it is added to and, if given a table
## of them, that cell's `exponent`. A few points' loads are in flight together.
<%def name="by_point(exponents=None)">
    <% inner, count = k.size("inner"), k.in_flight %>
    for (${k.index} start = first + item; start < end; start += ${count * k.group_size}) {
        ${k.index} cells[${count}];
        ${k.type("values")} values[${count}];
        #pragma unroll
        for (int n = 0; n < ${count}; ++n) {
            const ${k.index} at = min(start + n * ${k.group_size}, end - 1);
            const ${k.index} point = ${f"(u{k.index})at / {inner}" if k.has_rows else "at"};
            ${k.type("slots")} slot;
            ${routine.load("slots", "point", "slot")}
            ${routine.load("values", "at", "values[n]")}
            const bool counts = ((ulong)slot < (ulong)${k.size("bins")}) & (start + n * ${k.group_size} < end);
            cells[n] = counts ? ${f"({k.index})slot * {inner} + (at - point * {inner})" if k.has_rows else f"({k.index})slot"} : -1;
        }
% if exponents:
        uint stored[${count}];
        #pragma unroll
        for (int n = 0; n < ${count}; ++n) stored[n] = ${exponents}[max(cells[n], (${k.index})0)];
% endif
        #pragma unroll
        for (int n = 0; n < ${count}; ++n) {
            const ${k.index} cell = cells[n];
            const ${k.type("values")} value = values[n];
% if exponents:
            const uint exponent = stored[n];
% endif
            if (cell >= 0) {
                ${caller.body()}
            }
        }
    }
</%def>

## With 32-bit atomics, whoever makes the low half wrap round carries into the high one.
<%def name="add_word(space, pointer, amount)">
% if space == "global" and k.frame.target.wide_atomics:
    if (${amount}) atom_add(${pointer}, (ulong)${amount});
% else:
    {
        __${space} uint *halves = (__${space} uint *)(${pointer});
        const uint low = (uint)${amount};
        const uint high = (uint)((ulong)${amount} >> 32) + (low && atomic_add(halves, low) > ~low);
        if (high) atomic_add(halves + 1, high);
    }
% endif
</%def>

## Bits that each of the points may fill, with a sign and a rounding to spare.
<%def name="headroom()">
    const int bits = (int)clz((ulong)${k.size("length")}) - 2;
</%def>

<%def name="clear()">
    <%call expr="by_cell()">
% for word in range(k.words):
        *(${k.word(word)}) = 0;
% endfor
% if k.scales:
        ${k.exponents()}[cell] = 0;
% endif
    </%call>
</%def>

<%def name="settle()">
    <%call expr="by_cell()">
        ${k.copies()}[cell] = ${k.exponents()}[cell];
    </%call>
</%def>

<%def name="measure()">
    <% greatest = k.local("own", "uint", k.tile) if k.tile else k.exponents() %>
    const int item = get_local_id(0);
    ${routine.chunk()}
% if k.tile:
    for (int cell = item; cell < ${k.size("cells")}; cell += ${k.group_size}) ${greatest}[cell] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
    ## An exponent only rises, so one that is out of date only costs a needless atomic.
    <%call expr="by_point(k.peeks and greatest)">
        const uint given = ${k.exponent_of("value")};
        ${"if (given > exponent) " * k.peeks}atomic_max(${greatest} + cell, given);
    </%call>
% if k.tile:
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int cell = item; cell < ${k.size("cells")}; cell += ${k.group_size}) {
        if (${greatest}[cell]) atomic_max(${k.exponents()} + cell, ${greatest}[cell]);
    }
% endif
</%def>

## Declares `amounts`. A bin that is given an infinity or NaN only notes which, in its first word.
<%def name="convert()">
% if k.scales:
    long amounts[${k.words}] = {0};
    if (exponent != ${k.not_finite}) {
        const ${k.type("values")} scaled = ldexp(value, bits + ${k.bias - 1} - (int)exponent);
        const ${k.type("values")} whole = rint(scaled);
        amounts[0] = (long)whole;
  % if k.words == 2:
        amounts[1] = (long)rint(ldexp(scaled - whole, bits));
  % endif
    } else if (!isfinite(value)) {
        atomic_or((__global uint *)(${k.word(0)}), value > 0 ? 1u : value < 0 ? 2u : 3u);
    }
% else:
    const long amounts[1] = {(long)value};
% endif
</%def>

<%def name="add()">
    const int item = get_local_id(0);
    ${routine.chunk()}
    ${headroom()}
% if k.tile:
    <% own = k.local("own", "uint", k.tile) %>
  % for word in range(k.words):
    for (int cell = item; cell < ${k.size("cells")}; cell += ${k.group_size}) ${own}[2 * cell] = ${own}[2 * cell + 1] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    <%call expr="by_point(k.settled())">
        ${convert()}
        ${add_word("local", f"{own} + 2 * cell", f"amounts[{word}]")}
    </%call>
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int cell = item; cell < ${k.size("cells")}; cell += ${k.group_size}) {
        const ulong amount = upsample(${own}[2 * cell + 1], ${own}[2 * cell]);
        ${add_word("global", k.word(word), "amount")}
    }
  % endfor
% else:
    <%call expr="by_point(k.settled())">
        ${convert()}
  % for word in range(k.words):
        ${add_word("global", k.word(word), f"amounts[{word}]")}
  % endfor
    </%call>
% endif
</%def>

<%def name="finish()">
    <% real = k.type("totals") %>
    ${headroom()}
    <%call expr="by_cell()">
        const long sum = as_long(*(${k.word(0)}));
        ${real} total = (${real})sum;
% if k.scales:
  % if k.words == 2:
        total += (double)(sum - (long)total) + ldexp((double)as_long(*(${k.word(1)})), -bits);
  % endif
        const uint exponent = ${k.exponents()}[cell];
        total = ldexp(total, (int)exponent - bits - ${k.bias - 1});
        if (exponent == 0) total = ${k.nothing};
        if (exponent == ${k.not_finite}) total = sum == 1 ? INFINITY : sum == 2 ? -INFINITY : ${k.nan};
% endif
        ${routine.store("cell", totals="total")}
    </%call>
</%def>
