kernelgold_add_engine(reference reference.cpp)
