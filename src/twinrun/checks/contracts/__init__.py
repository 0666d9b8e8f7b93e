"""Find the changed functions that have icontract contracts, and ask CrossHair to break them."""
