"""The code that runs on the device. It is copied into every kit, and the build's own checks use it too.

It must work on Python 3.6 with numpy and OpenCV alone, so it uses relative imports and nothing else of edgekiln.
A back end imports its vendor's module only when it is used.
"""
