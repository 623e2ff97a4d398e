"""Prepares a call once, and runs it any number of times. It knows nothing of products or of any other routine.

1. A Routine (routine.py) checks its arguments, and records Operations on Views of them (recorder.py).
2. Each Operation (operation.py) is given a device (placement.py), and makes a Plan for it (plan.py).
3. A Plan cuts its work into Steps that fit in memory, and each Step lists its Launches.
4. A Prepared call (prepared.py) holds the Plans. It runs them on a call's arrays, either where they lie or through
   staging areas (staging.py).

call.py leads a call through these, and keeps each Prepared call for later ones that look the same.
"""
