## Which tile of which matrix of a product a work-group computes.
<%def name="origin()">
    <% index, high, wide = k.index, k.schedule.left.tile, k.schedule.right.tile %>
    const ${index} tiles_across = (${k.columns} + ${wide - 1}) / ${wide};
    const ${index} tiles_down = (${k.rows} + ${high - 1}) / ${high};
    const ${index} first_column = group % tiles_across * ${wide};
    const ${index} first_row = group / tiles_across % tiles_down * ${high};
    const ${index} matrix = group / tiles_across / tiles_down;
    ${k.scope.opening}
</%def>

## The prologue hook.
<%def name="load(factor, into, at, term, width, deep)">
    <% point = k.factor_point(factor, at, term, width, deep) %>
    ${point.opening}
    ${point.compute([factor.value])}
    ${into} = ${point.value(factor.value, width)};
</%def>
