"""One package per family. The registry imports a module when it is asked for one of its ops."""
