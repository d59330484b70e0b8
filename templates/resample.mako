## A work-item for each run of a row. Every rounding is SciPy's, so that integer results are too.
## The mapping starts with the constant beyond the edges. A row for each axis of the values follows.
<%!
    import numpy as np

    import pyfuse_cl.routines as modes
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks
    from pyfuse_cl.codegen.spelling import literal

    # The B-spline's weights but the last, from the distances `u` and `v` to the nearest knots.
    _QUARTIC = "({0}) * (({0}) * (({0}) * (5 - ({0})) / 6 - 1.25f) + (real)5 / 24) + (real)55 / 96"
    _INNER = "{0} * {0} * ({0} * {0} * (0.25f - {0} / 12) - 0.5f) + (real)11 / 20"
    _OUTER = "({0}) * (({0}) * (({0}) * (({0}) * (({0}) / 24 - 0.375f) + 1.25f) - 1.75f) + 0.625f) + (real)17 / 40"
    _HALF = "((0.5f - u) * (0.5f - u))"
    WEIGHTS = [
        [],
        ["v"],
        ["0.5f * (0.5f - u) * (0.5f - u)", "0.75f - u * u"],
        ["v * v * v / 6", *[f"({x} * {x} * ({x} - 2) * 3 + 4) / 6" for x in "uv"]],
        [f"{_HALF} * {_HALF} / 24", _QUARTIC.format("1 + u"), "u * u * (u * u * 0.25f - 0.625f) + (real)115 / 192", _QUARTIC.format("v")],
        ["v * (v * v) * (v * v) / 120", _OUTER.format("u + 1"), _INNER.format("u"), _INNER.format("v"), _OUTER.format("v + 1")],
    ]
%>
<%namespace name="routine" file="routine.mako"/>

## Brings the place `at` between the first and the last knot, or near enough for its mode.
<%def name="fold_place()">
    const real last = n - 1;
    if (!(at >= 0 && at <= last) && mode != ${modes.GRID_CONSTANT} && mode != ${modes.NEAREST}) {
        const real period = mode == ${modes.MIRROR} ? 2 * last : mode == ${modes.REFLECT} ? 2 * n : mode == ${modes.WRAP} ? last : n;
        if (mode == ${modes.CONSTANT} || !isfinite(at)) at = 0, is_beyond = true;
        else if (n == 1) at = 0;
        else if (at > last) {
            at -= period * trunc(at / period);
            if (at >= n && mode != ${modes.WRAP} && mode != ${modes.GRID_WRAP}) at = period - at - (mode == ${modes.REFLECT});
        } else if (mode == ${modes.MIRROR}) {
            at += period * trunc(-at / period);
            at = at <= -last ? at + period : -at;
        } else if (mode == ${modes.REFLECT}) {
            if (at < -period) at += period * trunc(-at / period);
            at = at < -n ? at + period : fmax(-at, ${literal(1e-15, k.dtype("mapping"))}) - 1;
        } else {
            at += period * (trunc((mode == ${modes.WRAP} ? -at : -1 - at) / period) + 1);
        }
    }
</%def>

## The knots along one axis, and their weights. A knot that stands for the constant is at -1.
<%def name="prepare(axis, order, kind)">
    <% rank, axes = len(k.instruction.shape), len(k.instruction.indexed) - 2 %>
    int knots${axis}[${order + 1}];
    real weights${axis}[${order + 1}];
    bool beyond${axis};
    {
        const int n = ${k.size(f"along{axis}")};
        bool is_beyond = false;
% if kind == "given":
        real at = ${k.cast(f"{k.table('coordinates')}[{axis} * {k.size('points')} + point]", "coordinates", "mapping")};
% elif kind == "scaled":
        real at = (c${axis} + mapping[${3 * axis + 1}]) * mapping[${3 * axis + 2}] + mapping[${3 * axis + 3}];
% else:
        real at = mapping[${(rank + 1) * (axis + 1)}]${"".join(f" + c{n} * mapping[{(rank + 1) * axis + n + 1}]" for n in range(rank))};
% endif
        at += ${k.size("padding")};
        ${fold_place()}
        const real middle = floor(at${"" if order % 2 else " + 0.5f"}), u = at - middle, v = 1 - u;
        const int start = (int)(middle < INFINITY ? fmin(fmax(middle, (real)-8), last + 8) : -8) - ${order // 2};
% for n, weight in enumerate(WEIGHTS[order]):
        weights${axis}[${n}] = ${weight};
% endfor
        weights${axis}[${order}] = 1${"".join(f" - weights{axis}[{n}]" for n in range(order))};
        #pragma unroll
        for (int tap = 0; tap <= ${order}; ++tap) {
            int knot = start + tap;
            while ((uint)knot >= (uint)n) {
                if (mode == ${modes.GRID_CONSTANT}) {
                    knot = -1;
                    break;
                }
                if (n == 1 || mode == ${modes.NEAREST}) knot = clamp(knot, 0, n - 1);
                else if (mode == ${modes.GRID_WRAP}) knot += knot < 0 ? n : -n;
                else knot = knot < 0 ? -knot - (mode == ${modes.REFLECT}) : 2 * n - 2 + (mode == ${modes.REFLECT}) - knot;
            }
            knots${axis}[tap] = knot;
        }
        beyond${axis} = is_beyond;
    }
</%def>

<%def name="finish()">
    <%
        order, kind = int(k.instruction.fold[0]), k.instruction.fold[2:]
        rank, axes, result = len(k.instruction.shape), len(k.instruction.indexed) - 2, k.dtype("resample")
        wide, early = k.size(f"n{rank - 1}"), range(axes - 1 if kind == "scaled" else 0)
    %>
    typedef ${k.type("mapping")} real;
    __global const real *mapping = ${k.table("mapping")};
    const int mode = ${k.size("mode")};
    const real constant_value = mapping[0];
    <%call expr="routine.shared(k.size('items'))">
        const int row = (uint)at / ${k.size("runs")}, run = at - row * ${k.size("runs")};
        ${routine.coordinates("row", rank - 1) if rank > 1 else ""}
  % for axis in early:
        ${prepare(axis, order, kind)}
  % endfor
  % if k.frame.target.kind == "cpu":
        for (int c${rank - 1} = run * ${k.tile}; c${rank - 1} < min((run + 1) * ${k.tile}, ${wide}); ++c${rank - 1}) {
  % else:
        for (int c${rank - 1} = run; c${rank - 1} < ${wide}; c${rank - 1} += ${k.size("runs")}) {
  % endif
            const int point = row * ${wide} + c${rank - 1};
  % for axis in range(len(early), axes):
            ${prepare(axis, order, kind)}
  % endfor
            real total = 0;
  % for axis in range(axes):
            ${"#pragma unroll" if (order + 1) ** (axes - axis) <= 64 else ""}
            for (int tap${axis} = 0; tap${axis} <= ${order}; ++tap${axis}) {
                const int spot${axis} = ${f"spot{axis - 1} * {k.size(f'along{axis}')} + " if axis else ""}max(knots${axis}[tap${axis}], 0);
  % endfor
                const real value = ${k.cast(f"{k.table('values')}[spot{axes - 1}]", "values", "mapping")};
                const bool is_constant = (${" | ".join(f"knots{n}[tap{n}]" for n in range(axes))}) < 0;
                total += (is_constant ? constant_value : value)${"".join(f" * weights{n}[tap{n}]" for n in range(axes) if order)};
            ${"}" * axes}
            if (${" | ".join(f"beyond{axis}" for axis in range(axes))}) total = constant_value;
  % if result.kind in "iu":
            total = total > 0 ? total + 0.5f : total - 0.5f;
            total = fmin(fmax(total, ${literal(np.iinfo(result).min, k.dtype("mapping"))}), ${literal(np.iinfo(result).max, k.dtype("mapping"))});
  % endif
            const ${k.type("resample")} found = ${k.cast("total", "mapping", "resample")};
            ${routine.store("point", resample="found")}
        }
    </%call>
</%def>
