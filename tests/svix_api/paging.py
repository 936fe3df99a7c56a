def everything(world, path, **query):
    page = world.get(path, **query)
    rest = [] if page["done"] else everything(world, path, **query | {"iterator": page["iterator"]})
    return page["data"] + rest
