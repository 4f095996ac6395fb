kiln_component(KilnEditor Document.cpp Protocol.cpp Server.cpp LINK KilnFrontend)
