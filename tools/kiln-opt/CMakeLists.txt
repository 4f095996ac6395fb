kiln_tool(kiln-opt kiln-opt.cpp LINK KilnFrontend KilnRegistration KilnSupport)
