import graphlib

import grimp


def test_no_module_is_in_an_import_cycle():
    """Imports inside functions, and those only for types, count too."""
    graph = grimp.build_graph("argus", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300
