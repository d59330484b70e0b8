## Which tile of which matrix of a product a work-group computes.
<%def name="origin(k)">
    <% index, high, wide = k.scope.frame.index, k.schedule.left.tile, k.schedule.right.tile %>
    const ${index} tiles_across = (${k.columns} + ${wide - 1}) / ${wide};
    const ${index} tiles_down = (${k.rows} + ${high - 1}) / ${high};
    const ${index} first_column = group % tiles_across * ${wide};
    const ${index} first_row = group / tiles_across % tiles_down * ${high};
    const ${index} matrix = group / tiles_across / tiles_down;
    ${k.scope.opening}
</%def>
