// Gives this library to a program that opens libibverbs or librdmacm with dlopen(). The calls that
// it leaves to libibverbs are found through its handle too, since it links that.
//
// The system's functions look at who called them, for $ORIGIN, RUNPATH and RTLD_NEXT. So they are
// reached by tail calls, for which loader.cc is always compiled with optimization.

#ifndef MPRUD_FRONTENDS_VERBS_LOADER_H_
#define MPRUD_FRONTENDS_VERBS_LOADER_H_

namespace mprud::preload {

// The handle of the real libibverbs, or null.
void* OpenRealVerbs();

}  // namespace mprud::preload

#endif  // MPRUD_FRONTENDS_VERBS_LOADER_H_
